/* While a rollout moves one sandbox and a core is idle, a lookahead VM boots for the sandbox that is likely to be next.
 * Like a spare, it has no disk, gives its memory back when a sandbox needs that, and is dropped if none takes it. */
#pragma once

#include "node-agent/agent/sandbox/sandbox.h"

void lookahead_maintain(Host *host, const Map *sandboxes, const Vector *awake);
