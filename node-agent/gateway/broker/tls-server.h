/* Serves the guests' TLS connections: the handshake, the bytes both ways, and an exchange for each request. */
#pragma once

#include "lib/base/fd-passing.h"
#include "node-agent/gateway/broker/client.h"

/* Takes the descriptors that came with the handoff. */
void client_open(Account *account, const Handoff *handoff, Fds *fds);

/* Closes the connections that are overdue, and cuts each request whose permit no longer holds. */
void clients_review(Account *account);
void clients_close(Account *account);
