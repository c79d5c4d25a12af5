#include "kernel-builds/triage/version-list.h"

#include "lib/base/text.h"

#define NO_VERSION ((KernelVersion){0})

typedef struct Pool {
    Advisory *advisory;
    bool affected_by_default;
    bool start_is_known;

    KernelVersion *starts, *fixes;
    size_t start_count, fix_count;
    Vector commits;
} Pool;

static void pool_done(Pool *pool) {
    free(pool->starts);
    free(pool->fixes);
    vector_done(&pool->commits);
}

static bool is_git(const VersionItem *item) {
    return streq(item->type, "git") || (strlen(item->version) >= 12 && consists_of(item->version, "0123456789abcdef"));
}

static int parse_bound(const char *text, KernelVersion *ret) {
    *ret = NO_VERSION;
    return isempty(text) || streq(text, "0") || endswith(text, "*") ? 0 : kernel_version_parse(text, ret);
}

/* "From 6.1.43, less than 6.2" is a branch that was never fixed. */
static void add_affected_span(Pool *pool, KernelVersion from, KernelVersion to) {
    if (from.stable == 0 || kernel_version_same_branch(from, to)) {
        advisory_add_range(pool->advisory, from, to, "");
        return;
    }

    advisory_add_range(pool->advisory, from, NO_VERSION, "");
    if (!kernel_version_is_set(to) || kernel_version_compare(kernel_version_next_branch(from), to) < 0)
        advisory_add_range(pool->advisory, kernel_version_next_branch(from), to, "");
}

static void add_unaffected_span(Pool *pool, const VersionItem *item, KernelVersion from, KernelVersion to) {
    bool to_the_end = streq(item->through, "*") || streq(item->less_than, "*");
    bool is_fix = kernel_version_is_set(to) || to_the_end || (from.stable > 0 && endswith(item->through, ".*"));

    if (kernel_version_is_set(from) && is_fix)
        *ARRAY_APPEND(pool->fixes, pool->fix_count) = from;
    if (kernel_version_is_set(to) && pool->affected_by_default)
        *ARRAY_APPEND(pool->starts, pool->start_count) = to;
    pool->start_is_known |= !kernel_version_is_set(from) && kernel_version_is_set(to);
}

static int add_item(Pool *pool, const VersionItem *item) {
    KernelVersion from, to;

    if (is_git(item)) {
        if (starts_with_commit(item->less_than) && !strings_contain(&pool->commits, item->less_than))
            vector_push(&pool->commits, item->less_than);
        return 0;
    }
    if (isempty(item->version) || parse_bound(item->version, &from) < 0 || parse_bound(item->less_than, &to) < 0)
        return -EINVAL;

    if (streq(item->status, "unaffected"))
        add_unaffected_span(pool, item, from, to);
    else if (!streq(item->status, "affected"))
        return -EINVAL;
    else if (!isempty(item->less_than) || !isempty(item->through))
        add_affected_span(pool, from, to);
    else {
        *ARRAY_APPEND(pool->starts, pool->start_count) = from;
        pool->start_is_known = true;
    }
    return 0;
}

static bool has_range_from(const Advisory *advisory, KernelVersion introduced) {
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (kernel_version_compare(range->introduced, introduced) == 0)
            return true;
    return false;
}

static bool has_range_until(const Advisory *advisory, KernelVersion fixed) {
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (kernel_version_compare(range->fixed, fixed) == 0)
            return true;
    return false;
}

/* A fix ends the last start before it. A mainline fix with none before it is a contradiction, and is kept as one. */
static void pair_fix(Pool *pool, KernelVersion fix) {
    const KernelVersion *before = NULL;

    ARRAY_FOREACH(start, pool->starts, pool->start_count)
        if (kernel_version_compare(*start, fix) <= 0 && (!before || kernel_version_compare(*start, *before) > 0))
            before = start;

    if (!before && fix.stable == 0)
        before = pool->starts;
    if (before && (fix.stable == 0 || !has_range_until(pool->advisory, fix)))
        advisory_add_range(pool->advisory, *before, fix, "");
}

static int compare_fixes(const void *a, const void *b) {
    KernelVersion left = ((const Range *)a)->fixed, right = ((const Range *)b)->fixed;

    if (kernel_version_is_set(left) != kernel_version_is_set(right))
        return kernel_version_is_set(left) ? -1 : 1;
    return kernel_version_compare(left, right);
}

/* The commits come in the order of the releases that they went into. With more commits than releases, nobody can
 * tell which go together, so a build needs all of them. */
static void pair_commits(Pool *pool) {
    Advisory *advisory = pool->advisory;
    size_t released = 0;

    qsort(advisory->ranges, advisory->range_count, sizeof(Range), compare_fixes);
    while (released < advisory->range_count && kernel_version_is_set(advisory->ranges[released].fixed))
        released++;

    VECTOR_FOREACH(const char, commit, &pool->commits)
        if (pool->commits.count <= released)
            STRING_COPY(advisory->ranges[commit_index].fix_commit, commit);
        else
            advisory_add_range(advisory, advisory->ranges[0].introduced, NO_VERSION, commit);
}

void version_list_to_ranges(const VersionItem *items, size_t count, bool affected_by_default, Advisory *advisory) {
    _cleanup_(pool_done) Pool pool = {.advisory = advisory, .affected_by_default = affected_by_default};

    ARRAY_FOREACH(item, items, count)
        if (add_item(&pool, item) < 0) {
            advisory->range_count = 0;
            return;
        }

    if (affected_by_default && !pool.start_is_known)
        *ARRAY_APPEND(pool.starts, pool.start_count) = NO_VERSION;

    ARRAY_FOREACH(fix, pool.fixes, pool.fix_count)
        pair_fix(&pool, *fix);
    ARRAY_FOREACH(start, pool.starts, pool.start_count)
        if (!has_range_from(advisory, *start))
            advisory_add_range(advisory, *start, NO_VERSION, "");

    if (advisory->range_count > 0)
        pair_commits(&pool);
}
