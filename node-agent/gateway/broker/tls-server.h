/* Serves the guests' TLS connections: the handshake, the bytes both ways, and an exchange for each request. */
#pragma once

#include "node-agent/gateway/broker/client.h"

/* Takes `fd`. */
void client_open(Account *account, const Handoff *handoff, int fd);

/* Closes the connections that are overdue, and cuts each request whose permit no longer holds. */
void clients_review(Account *account);
void clients_close(Account *account);
