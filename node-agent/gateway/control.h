/* The end of the agent's control socket that the filter and the broker each have. */
#pragma once

#include "lib/base/error.h"
#include "node-agent/protocol/gateway.h"

/* The first thing that either program does. It exits unless the agent started it. `purpose` completes "NAME ...". */
void control_start(int argc, const char *name, const char *purpose);

/* Passes one message from the agent to `handle`, and gives false if there is none now. It exits when the agent has
 * gone, or when `handle` fails. */
bool control_handle_one(const ProtobufCMessageDescriptor *descriptor,
                        int (*handle)(const void *message, Fds *fds, Error *error));
