#include "kernel-builds/triage/by-version.h"

static bool has_bug(const Range *range, KernelVersion version) {
    /* A bug that is dated to a release came in with one of its candidates, so any of them may have it. */
    if (range->introduced.candidate == 0)
        version.candidate = 0;

    return !kernel_version_is_set(range->introduced) || kernel_version_contains(version, range->introduced);
}

static bool is_backwards(const Range *range) {
    return kernel_version_is_set(range->fixed) && kernel_version_compare(range->fixed, range->introduced) < 0;
}

static void keep_later(KernelVersion *kept, KernelVersion version) {
    if (kernel_version_compare(version, *kept) > 0)
        *kept = version;
}

typedef struct Findings {
    bool has_bug;
    KernelVersion introduced;   /* the last time that the bug came into this version's history */
    KernelVersion branch_fix;   /* the last fix on its own branch: an earlier one was not enough */
    KernelVersion mainline_fix; /* the last in mainline, likewise */
    const Range *backwards;
} Findings;

static Findings read_ranges(const Advisory *advisory, KernelVersion version) {
    Findings found = {0};

    for (size_t i = 0; i < advisory->range_count; i++) {
        const Range *range = &advisory->ranges[i];
        bool is_fixed = kernel_version_is_set(range->fixed);

        if (is_backwards(range)) {
            found.backwards = has_bug(range, version) ? range : found.backwards;
            continue;
        }

        if (has_bug(range, version)) {
            found.has_bug = true;
            keep_later(&found.introduced, range->introduced);
        }
        if (is_fixed && kernel_version_same_branch(range->fixed, version))
            keep_later(&found.branch_fix, range->fixed);
        if (is_fixed && range->fixed.stable == 0 && has_bug(range, version))
            keep_later(&found.mainline_fix, range->fixed);
    }
    return found;
}

/* The release that puts an end to the bug in this version's history, if there is one. */
static KernelVersion deciding_fix(const Findings *found, KernelVersion version) {
    KernelVersion fix = found->branch_fix;

    /* The mainline release that starts a branch is no fix for it if mainline needed a later one. */
    if (fix.stable == 0) {
        if (kernel_version_compare(found->mainline_fix, version) > 0 &&
            !kernel_version_same_branch(found->mainline_fix, version))
            return (KernelVersion){0};
        fix = found->mainline_fix;
    }

    /* A fix does not count if the bug was brought back after it. */
    if (kernel_version_compare(fix, found->introduced) < 0)
        return (KernelVersion){0};

    return fix;
}

KernelVersion version_that_introduced(const Advisory *advisory, KernelVersion version) {
    return read_ranges(advisory, version).introduced;
}

/* A record's JSON leaves out a bug that came and went within one mainline cycle. All that shows of it is its backports,
 * and a fix that belongs to none of their releases. */
static bool hides_mainline_cycle(const Advisory *advisory) {
    bool has_unplaced_fix = false;

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        if (range->introduced.stable == 0)
            return false;
        has_unplaced_fix |= !kernel_version_is_set(range->fixed) && range->fix_commit[0] != '\0';
    }
    return has_unplaced_fix;
}

static Judgement judge_never_affected(const Advisory *advisory, KernelVersion version) {
    Judgement judgement = {.verdict = VERDICT_NEVER_AFFECTED};
    KernelVersion first = {0};

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (kernel_version_compare(range->introduced, version) > 0 &&
            (!kernel_version_is_set(first) || kernel_version_compare(range->introduced, first) < 0))
            first = range->introduced;

    if (kernel_version_is_set(first))
        judgement.reason = xasprintf("the bug came in with %s", FORMAT_VERSION(first));
    else
        judgement.reason = xstrdup("the bug was only ever on older stable branches");
    return judgement;
}

Judgement judge_by_version(const Advisory *advisory, KernelVersion version) {
    Findings found = read_ranges(advisory, version);
    KernelVersion fix = deciding_fix(&found, version);
    _cleanup_free_ char *since = NULL;

    if (advisory->range_count == 0)
        return (Judgement){.verdict = VERDICT_REVIEW, .reason = xstrdup("its record names no versions")};
    if (found.has_bug && kernel_version_is_set(fix) && kernel_version_compare(fix, version) <= 0)
        return (Judgement){
            .verdict = VERDICT_FIXED, .reason = xasprintf("fixed in %s", FORMAT_VERSION(fix)), .fixed_in = fix};
    if (found.backwards)
        return (Judgement){.verdict = VERDICT_REVIEW,
                           .reason = xasprintf("its record contradicts itself: introduced in %s, and fixed in %s",
                                               FORMAT_VERSION(found.backwards->introduced),
                                               FORMAT_VERSION(found.backwards->fixed)),
                           .fixed_in = fix};
    if (!found.has_bug && version.candidate > 0 && hides_mainline_cycle(advisory))
        return (Judgement){
            .verdict = VERDICT_REVIEW,
            .reason = xstrdup("it came and went between two mainline releases, and only its .dyad file says which")};
    if (!found.has_bug)
        return judge_never_affected(advisory, version);

    since = xstrdup(kernel_version_is_set(found.introduced) ? FORMAT_VERSION(found.introduced) : "an unknown version");
    if (kernel_version_is_set(fix))
        return (Judgement){.verdict = VERDICT_AFFECTED,
                           .reason = xasprintf("there since %s, until %s", since, FORMAT_VERSION(fix)),
                           .fixed_in = fix};
    return (Judgement){.verdict = VERDICT_AFFECTED,
                       .reason = xasprintf("there since %s, with no fix on this branch", since)};
}
