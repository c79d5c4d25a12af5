/* Whether something exists, or has left a trace in a log. A filter on any other name would give an empty list, which
 * reads as all being well. */
#pragma once

#include "coordinator/access/caller.h"

/* Each name may be NULL. */
typedef struct Mentions {
    const char *sandbox, *tenant, *node, *policy, *channel;
} Mentions;

/* Fails with -ENOENT. A runner learns nothing of other owners' sandboxes. */
int fleet_check_mentions(const Fleet *fleet, const Caller *caller, const Mentions *mentions, Error *error);

/* A filter may name a sandbox with its tenant, or without. */
bool mention_matches(const char *mention, const char *full_name);
