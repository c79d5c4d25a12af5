/* A VM's network: a tap that is alone in the VMM's network namespace, and the rules that send its traffic to
 * sockets there, which the gateway holds from outside.
 *
 * That namespace has no other way in or out. So whatever happens to the rules, a guest reaches no host service and no
 * neighbour, and the host's own firewall neither helps nor hinders it. It all ends with the VMM.
 * Each of these takes the VMM's pidfd. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/base/fd-passing.h"

/* The new tap is down, and only `owner` can open it. */
int network_make_tap(int process_fd, uid_t owner, Error *error);

/* These two act in the caller's own network namespace. */
int network_open_tap(void);
int network_load_rules(Error *error);

/* Loads the rules in one transaction, and only then brings the tap up. */
int network_raise(int process_fd, Error *error);

/* 1 if the rules had been tampered with, and were loaded again. */
int network_repair(int process_fd, Error *error);

/* The three sockets of node-agent/protocol/gateway.h. While they are closed, nothing passes. */
int network_listen(int process_fd, Fds *ret, Error *error);
