#include "kernel-builds/triage/fix-commits.h"

#include "lib/base/text.h"

static int compare_by_fix(const void *a, const void *b) {
    KernelVersion left = ((const Range *)a)->fixed, right = ((const Range *)b)->fixed;

    if ((left.stable == 0) != (right.stable == 0))
        return CMP(left.stable == 0, right.stable == 0);
    return kernel_version_compare(left, right);
}

/* NULL if the record does not name every commit. */
static char *collect_set(const Advisory *advisory, KernelVersion fixed) {
    _cleanup_free_ char *set = xstrdup("");

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        if (!fixes_share_line(range->fixed, fixed))
            continue;
        if (!isempty(range->fix_commit))
            list_add(&set, range->fix_commit);
        else if (kernel_version_is_set(range->fixed))
            return NULL;
    }
    return isempty(set) ? NULL : TAKE_PTR(set);
}

Vector fix_commit_sets(const Advisory *advisory, KernelVersion version) {
    _cleanup_vector_ Vector ranges = {0};
    Vector sets = {0};

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (range->fixed.stable == 0 || kernel_version_compare(range->fixed, version) > 0)
            vector_push(&ranges, range);
    vector_sort(&ranges, compare_by_fix);

    VECTOR_FOREACH(const Range, range, &ranges) {
        _cleanup_free_ char *set = collect_set(advisory, range->fixed);

        if (set && !strings_contain(&sets, set))
            vector_push(&sets, TAKE_PTR(set));
    }
    return sets;
}

Vector fix_diffs(const Knowledge *knowledge, const Advisory *advisory, KernelVersion version) {
    _cleanup_strings_ Vector sets = knowledge->diffs.count > 0 ? fix_commit_sets(advisory, version) : (Vector){0};

    VECTOR_FOREACH(const char, set, &sets) {
        _cleanup_strings_ Vector commits = list_split(set);
        _cleanup_vector_ Vector diffs = {0};

        VECTOR_FOREACH(const char, commit, &commits)
            if (map_get(&knowledge->diffs, commit))
                vector_push(&diffs, map_get(&knowledge->diffs, commit));
        if (diffs.count == commits.count)
            return TAKE_STRUCT(diffs);
    }
    return (Vector){0};
}
