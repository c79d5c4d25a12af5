#include "kernel-builds/triage/verdict.h"

#include "common/text.h"
#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/by-version.h"
#include "kernel-builds/triage/changelog.h"

const char *const verdict_names[VERDICT_COUNT + 1] = {
    [VERDICT_REJECTED] = "rejected", [VERDICT_NEVER_AFFECTED] = "never-affected",
    [VERDICT_FIXED] = "fixed",       [VERDICT_NOT_BUILT] = "not-built",
    [VERDICT_AFFECTED] = "affected", [VERDICT_REVIEW] = "review",
};

static bool has_debian_fix(const DebianFix *fix, const Subject *subject) {
    KernelVersion package;

    if (kernel_version_is_set(fix->upstream))
        return kernel_version_same_branch(fix->upstream, subject->version) &&
               kernel_version_compare(fix->upstream, subject->version) <= 0;

    return !isempty(subject->debian_version) && kernel_version_parse_release(fix->package_version, &package) == 0 &&
           kernel_version_same_branch(package, subject->version) &&
           debian_version_compare(fix->package_version, subject->debian_version) <= 0;
}

static Judgement judge_by_changelog(const DebianFix *fix, const Subject *subject) {
    bool upstream = kernel_version_is_set(fix->upstream), fixed = has_debian_fix(fix, subject);
    Judgement judgement = {fixed ? VERDICT_FIXED : VERDICT_REVIEW};

    if (kernel_version_same_branch(fix->upstream, subject->version))
        judgement.fixed_in = fix->upstream;

    judgement.reason = xasprintf("Debian's changelog has its fix in %s%s%s", upstream ? "" : "a patch in package ",
                                 upstream ? FORMAT_VERSION(fix->upstream) : fix->package_version,
                                 fixed ? "" : "; whether this kernel has the bug is unknown");
    return judgement;
}

Judgement judge(const Cve *cve, const Subject *subject) {
    const Advisory *advisory = cve->advisory;
    Judgement judgement;

    if (!advisory)
        return judge_by_changelog(cve->debian_fix, subject);
    if (advisory->rejected)
        return (Judgement){VERDICT_REJECTED, xstrdup("the CNA withdrew it")};
    if (advisory->defect)
        return (Judgement){VERDICT_REVIEW, xstrdup(advisory->defect)};

    judgement = judge_by_version(advisory, subject->version);
    if (judgement.verdict == VERDICT_AFFECTED && subject->has_files)
        judge_by_files(advisory, subject, &judgement);
    return judgement;
}

Judgements judge_all(const Knowledge *knowledge, const Subject *subject) {
    Judgements judgements = {xcalloc(knowledge->cves.count, sizeof(Judgement)), knowledge->cves.count, subject->version,
                             subject->digest, subject->has_files};

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        judgements.items[cve->index] = judge(cve, subject);
    return judgements;
}

void judgements_done(Judgements *judgements) {
    for (size_t i = 0; i < judgements->count; i++)
        free(judgements->items[i].reason);

    free(judgements->items);
    *judgements = (Judgements){0};
}
