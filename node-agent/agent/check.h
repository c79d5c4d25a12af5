/* refit-agent --check. It can run beside an agent: it tries the rules in a network namespace of its own. */
#pragma once

#include "lib/base/checklist.h"
#include "node-agent/agent/config.h"

Checklist agent_check(const AgentConfig *config);
