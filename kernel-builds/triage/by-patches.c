#include "kernel-builds/triage/by-patches.h"

#include "kernel-builds/evidence/changelog.h"
#include "lib/base/text.h"

static const char *find_commit(const Map *commits, const Range *range) {
    char id[SHORT_COMMIT_LENGTH + 1];

    STRING_COPY(id, range->fix_commit);
    return map_get(commits, id);
}

/* Some bugs took several commits to fix. The commits of any one branch will do, but the build needs all of them. */
static bool has_whole_fix(const Advisory *advisory, const Range *carried, const Subject *subject) {
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        bool is_released = kernel_version_is_set(range->fixed);

        if (!fixes_share_line(range->fixed, carried->fixed) || (!is_released && isempty(range->fix_commit)))
            continue;
        if (!find_commit(&subject->carried, range) &&
            !(is_released && kernel_version_contains(subject->version, range->fixed)))
            return false;
    }
    return true;
}

static char *find_carried_fix(const Advisory *advisory, const Subject *subject) {
    /* A revert may name only the mainline commit, and takes its backport away all the same. */
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (range->fixed.stable == 0 && find_commit(&subject->reverted, range))
            return NULL;
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        const char *patch = find_commit(&subject->carried, range);

        if (patch && has_whole_fix(advisory, range, subject))
            return xasprintf("%s carries its fix, commit %.12s", patch, range->fix_commit);
    }
    return NULL;
}

static char *find_reverted_fix(const Advisory *advisory, const Subject *subject) {
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count) {
        const char *patch = find_commit(&subject->reverted, range);

        if (patch)
            return xasprintf("%s reverts its fix, commit %.12s", patch, range->fix_commit);
    }
    return NULL;
}

static bool has_debian_patch(const DebianFix *fix, const Subject *subject) {
    KernelVersion package;

    return fix && !fix->is_reverted && !kernel_version_is_set(fix->upstream) && !isempty(subject->debian_version) &&
           kernel_version_parse_release(fix->package_version, &package) == 0 &&
           kernel_version_same_branch(package, subject->version) &&
           debian_version_compare(fix->package_version, subject->debian_version) <= 0;
}

static char *find_fix(const Cve *cve, const Subject *subject) {
    const char *claim = map_get(&subject->claims, cve->id);

    if (claim)
        return xstrdup(claim);
    if (has_debian_patch(cve->debian_fix, subject))
        return xasprintf(DEBIAN_PATCH_EVIDENCE, cve->debian_fix->package_version);
    if (!cve->advisory || cve->advisory->defect || subject->carried.count == 0)
        return NULL;
    return find_carried_fix(cve->advisory, subject);
}

/* The release under which Debian's changelog names it: the one in the kernel's own package, or else a feed's. */
static KernelVersion find_tagged_release(const Cve *cve, const Subject *subject) {
    const char *tagged = map_get(&subject->tagged, cve->id);
    KernelVersion release = {0};

    if (tagged)
        kernel_version_parse(tagged, &release);
    else if (cve->debian_fix && !cve->debian_fix->is_reverted)
        release = cve->debian_fix->upstream;
    return release;
}

/* Debian leaves some reverts out, so its word counts only where the records have none yet. */
static void judge_by_tag(const Knowledge *knowledge, const Cve *cve, const Subject *subject, Judgement *judgement) {
    KernelVersion release = find_tagged_release(cve, subject);

    if (!kernel_version_same_branch(release, subject->version) ||
        kernel_version_compare(release, subject->version) > 0 || knowledge_reaches(knowledge, release))
        return;

    judgement->fixed_in = release;
    judgement_set(judgement, VERDICT_FIXED,
                  xasprintf("Debian's changelog names it under ChangeLog-%s, which is newer than the feed",
                            FORMAT_VERSION(release)));
}

static bool is_reverted_upstream(const Cve *cve, const Subject *subject) {
    const char *tagged = map_get(&subject->tagged, cve->id);

    if (tagged ? isempty(tagged) : cve->debian_fix && cve->debian_fix->is_reverted)
        return true;
    if (!cve->advisory)
        return false;

    ARRAY_FOREACH(range, cve->advisory->ranges, cve->advisory->range_count)
        if (startswith(text_or(find_commit(&subject->reverted, range), ""), RELEASE_LOG_EVIDENCE))
            return true;
    return false;
}

void judge_by_patches(const Knowledge *knowledge, const Cve *cve, const Subject *subject, Judgement *judgement) {
    char *reason;

    if (verdict_is_open(judgement->verdict))
        judge_by_tag(knowledge, cve, subject, judgement);

    if (judgement->verdict == VERDICT_FIXED && cve->advisory && subject->reverted.count > 0) {
        reason = find_reverted_fix(cve->advisory, subject);
        if (reason)
            judgement_set(judgement, VERDICT_REVIEW, reason);
    }

    if (verdict_is_open(judgement->verdict)) {
        reason = find_fix(cve, subject);
        if (reason)
            judgement_set(judgement, VERDICT_FIXED, reason);
    }

    judgement->is_reverted_upstream = verdict_is_open(judgement->verdict) && is_reverted_upstream(cve, subject);
}
