/* Starts the gateway's filter or its broker, under a uid of its own and with no privilege. */
#pragma once

#include "node-agent/protocol/root.h"

/* Kills the previous process of that kind, if there is one. Returns the agent's end of the new one's socket. */
int gateway_spawn(const RootConfig *config, bool is_broker, Error *error);
