#include "kernel-builds/triage/remedy.h"

#include "kernel-builds/triage/by-version.h"

static bool is_later_on_branch(KernelVersion release, KernelVersion version) {
    return kernel_version_same_branch(release, version) && kernel_version_compare(release, version) > 0;
}

static KernelVersion find_update(const Knowledge *knowledge, const Cve *cve, KernelVersion version,
                                 KernelVersion fixed_in) {
    const DebianFix *tag = cve->debian_fix;

    if (is_later_on_branch(fixed_in, version))
        return fixed_in;
    if (tag && !tag->is_reverted && is_later_on_branch(tag->upstream, version) &&
        !knowledge_reaches(knowledge, tag->upstream))
        return tag->upstream;
    return (KernelVersion){0};
}

/* On the nearest one that is free of the bug: the release that fixed it there, or else its head. */
static KernelVersion find_newer_branch(const Knowledge *knowledge, const Advisory *advisory, KernelVersion version) {
    ARRAY_FOREACH(branch, knowledge->branches.items, knowledge->branches.count) {
        _cleanup_(judgement_done) Judgement there = {0};

        if (!branch->is_maintained || kernel_version_compare(branch->head, kernel_version_next_branch(version)) < 0)
            continue;

        there = judge_by_version(advisory, branch->head);
        if (!verdict_is_open(there.verdict))
            return kernel_version_same_branch(there.fixed_in, branch->head) ? there.fixed_in : branch->head;
    }
    return (KernelVersion){0};
}

void find_remedy(const Knowledge *knowledge, const Cve *cve, KernelVersion version, Judgement *judgement) {
    judgement->remedy = REMEDY_UPDATE;
    judgement->remedy_release = find_update(knowledge, cve, version, judgement->fixed_in);
    if (kernel_version_is_set(judgement->remedy_release))
        return;

    if (cve->advisory && !cve->advisory->defect)
        judgement->remedy_release = find_newer_branch(knowledge, cve->advisory, version);
    judgement->remedy = kernel_version_is_set(judgement->remedy_release) ? REMEDY_BRANCH : REMEDY_NONE;
}
