/* Changing a sandbox's settings. */
#pragma once

#include "coordinator/access/caller.h"

#define LIFETIME_UNCHANGED UINT64_MAX

/* What is NULL or empty stays as it is. */
typedef struct SandboxAmendment {
    const char *channel; /* one that runs another kernel than the channel's is moved to it */
    bool may_reopen;     /* even if that is older */
    const char *policy;
    json_t *labels, *network;
    const Expiry *expiry;
    const PortAccess *ports;
    const usec_t *wake_usec;
    Vector removed_labels, secrets, removed_secrets;
    const Cost *budget, *task_budget;
    usec_t lifetime_usec;    /* from now; 0 for no end, or LIFETIME_UNCHANGED */
    const bool *is_cold;     /* NULL leaves it as it is */
    const usec_t *idle_usec; /* the same */
} SandboxAmendment;

/* Makes the whole change, or none of it. */
int sandbox_amend(Fleet *fleet, const Caller *caller, Sandbox *sandbox, const SandboxAmendment *amendment,
                  Error *error);
