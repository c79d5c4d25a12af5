/* Finding, starting, stopping and removing a sandbox. A runner may do each only to its tenant's. */
#pragma once

#include "coordinator/access/caller.h"

/* By its id, its full name, or its name alone. */
int sandbox_find(const Fleet *fleet, const Caller *caller, const char *name, Sandbox **ret, Error *error);

/* Fails for one that is being removed, is in quarantine or is unconfirmed, and for a caller who may not change it. */
int sandbox_check_change(const Caller *caller, const Sandbox *sandbox, Error *error);

/* A start of one that runs changes nothing, and one that is paused resumes. A reboot ends its processes.
 * kernels/choice.h says which kernel both boot. */
int sandbox_start(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);
int sandbox_reboot(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);
int sandbox_stop(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);

/* The first is refused while the sandbox is moving to another kernel. The second leaves one that runs as it is. */
int sandbox_pause(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);
int sandbox_resume(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);

/* Resumes one that is paused and is set to wake, because the caller is about to use it. Does nothing to others. */
int sandbox_wake(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);

/* The record stays until its node has deleted the disk. */
int sandbox_remove(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);

/* A drain waits while it is held. The duration counts from now, and 0 ends the hold. */
int sandbox_hold(Fleet *fleet, const Caller *caller, Sandbox *sandbox, usec_t duration, Error *error);

/* Whether the caller may run a command, a copy or a connection in it now. */
int sandbox_check_task(const Fleet *fleet, const Caller *caller, const Sandbox *sandbox, Error *error);

/* Whether the caller may work in it at all, whatever its state. */
int sandbox_check_caller(const Caller *caller, const Sandbox *sandbox, Error *error);
