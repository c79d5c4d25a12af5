/* The stable branches: how far the records reach on each, and which are still maintained. */
#pragma once

#include "kernel-builds/triage/feed.h"

typedef struct KnownBranch {
    KernelVersion head; /* its newest release that fixes anything */
    uint64_t recent_fixes;
    bool is_maintained;
} KnownBranch;

typedef struct Branches {
    KnownBranch *items; /* from old to new */
    size_t count;
} Branches;

/* A branch counts as maintained while it gets its share of the fixes from mainline's latest cycle. */
Branches branches_find(const Vector *feeds);

/* NULL if no record has a fix on it. */
const KnownBranch *branch_of(const Branches *branches, KernelVersion version);

void branches_done(Branches *branches);
