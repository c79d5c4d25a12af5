/* refit-agent --check. It changes nothing on the host's network, so it can run beside an agent. */
#pragma once

#include "lib/base/checklist.h"
#include "node-agent/agent/config.h"

Checklist agent_check(const AgentConfig *config);
