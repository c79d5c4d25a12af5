/* While a rollout moves one sandbox and a core is idle, the VM for the next one boots. Like a spare, it is only a
 * guess: it has no disk, gives its memory back when that is wanted, and is dropped if nobody takes it. */
#pragma once

#include "node-agent/agent/sandbox/sandbox.h"

void forerunner_maintain(Host *host, const Map *sandboxes, const Vector *awake);
