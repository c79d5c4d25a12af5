/* Waiting VMs that were booted before anyone asked. Each is used once, by a new sandbox or by a swap. They live on
 * memory that no sandbox is using, and give it back when one wants it. */
#pragma once

#include "node-agent/agent/sandbox/host.h"

/* Replaces those that are broken, or on another kernel or VMM. `kernel` may be "". One at a time is booted, and only
 * while the node `is_quiet`, so that none delays a sandbox. */
void spares_maintain(Host *host, const char *kernel, bool is_quiet);

/* The best that fits, or NULL. It may be the forerunner, and may still be booting. */
Vm *spares_find(const Host *host, const char *kernel, const MachineSettings *machine);
void spares_remove(Host *host, Vm *spare);

/* False if there is none to discard. */
bool spares_give_way(Host *host);

size_t spares_ready(const Host *host);
