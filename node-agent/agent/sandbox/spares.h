/* Spares are waiting VMs that are booted before any sandbox needs them. Each is used once, by a new sandbox or by a
 * swap. They take only memory that no sandbox is using, and give it back when one needs it. */
#pragma once

#include "node-agent/agent/sandbox/host.h"

/* Replaces those that are broken, or on another kernel or VMM. `kernel` may be "". One at a time is booted, and only
 * while the node `is_quiet`, so that none delays a sandbox. */
void spares_maintain(Host *host, const char *kernel, bool is_quiet);

/* A VM with that kernel and those settings, or NULL. It may have been booted for another sandbox, and may still be
 * booting. */
Vm *spares_find(const Host *host, const char *kernel, const MachineSettings *machine);
void spares_remove(Host *host, Vm *spare);

/* Discards one VM, to free its memory. False if there is none. */
bool spares_discard_one(Host *host);

size_t spares_ready(const Host *host);
