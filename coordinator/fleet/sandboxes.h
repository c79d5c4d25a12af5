/* Finding, starting, stopping and removing a sandbox. A runner may do each only to its own. */
#pragma once

#include "coordinator/access/caller.h"

int sandbox_find(const Fleet *fleet, const Caller *caller, const char *name, Sandbox **ret, Error *error);

/* Fails for one that is being removed, is in quarantine or is unconfirmed, and for a caller who may not change it. */
int sandbox_check_change(const Caller *caller, const Sandbox *sandbox, Error *error);

/* A start of one that runs changes nothing. kernels/choice.h says which kernel both boot. */
int sandbox_start(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);
int sandbox_reboot(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);
int sandbox_stop(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);

/* The record stays until its node has deleted the disk. */
int sandbox_remove(Fleet *fleet, const Caller *caller, Sandbox *sandbox, Error *error);

/* A drain waits while it is held. The duration counts from now, and 0 ends the hold. */
int sandbox_hold(Fleet *fleet, const Caller *caller, Sandbox *sandbox, usec_t duration, Error *error);

/* Whether the caller may run a command, a copy or a connection in it now. */
int sandbox_check_task(const Fleet *fleet, const Caller *caller, const Sandbox *sandbox, Error *error);

/* Removes those whose time to live is over, and ends the holds that are. */
void sandboxes_expire(Fleet *fleet, usec_t now);
