/* Splits the agent in two, by privilege. */
#pragma once

#include "node-agent/agent/config.h"

/* Locks and prepares the state folder, and forks. The parent turns into refit-root, which exits when the child does.
 * The child drops its privilege and returns, in STATE/agent, with its socket to refit-root. */
int agent_split(const AgentConfig *config, Error *error);
