#include "kernel-builds/triage/branches.h"

/* The oldest long-term branch takes about half as many fixes as the newest branch. */
#define MAINTAINED_PERCENT_MIN 25

const KnownBranch *branch_of(const Branches *branches, KernelVersion version) {
    ARRAY_FOREACH(branch, branches->items, branches->count)
        if (kernel_version_same_branch(branch->head, version))
            return branch;
    return NULL;
}

static KnownBranch *note_fix(Branches *branches, KernelVersion fixed) {
    KnownBranch *branch = (KnownBranch *)branch_of(branches, fixed);

    if (!branch)
        branch = ARRAY_APPEND(branches->items, branches->count);
    if (kernel_version_compare(fixed, branch->head) > 0)
        branch->head = fixed;
    return branch;
}

/* The mainline cycle whose fix was backported, or unset if there was no backport. */
static KernelVersion find_backported_cycle(const Advisory *advisory) {
    KernelVersion cycle = {0};
    bool has_backport = false;

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        has_backport |= range->fixed.stable > 0;
        if (range->fixed.stable == 0 && kernel_version_compare(range->fixed, cycle) > 0)
            cycle = range->fixed;
    }

    cycle.candidate = 0;
    return has_backport ? cycle : (KernelVersion){0};
}

static void note_advisory(Branches *branches, const Advisory *advisory, KernelVersion *latest_cycle) {
    KernelVersion cycle = find_backported_cycle(advisory);
    int order = kernel_version_compare(cycle, *latest_cycle);

    if (order > 0) {
        *latest_cycle = cycle;
        ARRAY_FOREACH(branch, branches->items, branches->count)
            branch->recent_fixes = 0;
    }

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (kernel_version_is_set(range->fixed))
            note_fix(branches, range->fixed)->recent_fixes += order >= 0 && range->fixed.stable > 0;
}

static int compare_branches(const void *a, const void *b) {
    return kernel_version_compare(((const KnownBranch *)a)->head, ((const KnownBranch *)b)->head);
}

Branches branches_find(const Vector *feeds) {
    KernelVersion latest_cycle = {0};
    KnownBranch *newest = NULL;
    Branches branches = {0};
    uint64_t most = 1;

    VECTOR_FOREACH(const Feed, feed, feeds)
        MAP_FOREACH(const Advisory, advisory, &feed->advisories)
            note_advisory(&branches, advisory, &latest_cycle);

    if (branches.count > 0)
        qsort(branches.items, branches.count, sizeof(KnownBranch), compare_branches);
    ARRAY_FOREACH(branch, branches.items, branches.count)
        most = MAX(most, branch->recent_fixes);

    ARRAY_FOREACH(branch, branches.items, branches.count) {
        branch->is_maintained = 100 * branch->recent_fixes >= MAINTAINED_PERCENT_MIN * most;
        newest = branch->head.candidate == 0 ? branch : newest;
    }

    /* It may be too young to have had a backport. */
    if (newest)
        newest->is_maintained = true;
    return branches;
}

void branches_done(Branches *branches) {
    free(branches->items);
    *branches = (Branches){0};
}
