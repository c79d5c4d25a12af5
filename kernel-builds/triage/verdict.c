#include "kernel-builds/triage/verdict.h"

#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/by-patches.h"
#include "kernel-builds/triage/by-version.h"
#include "lib/base/text.h"

static Judgement judge_by_changelog(const DebianFix *fix, KernelVersion version) {
    bool upstream = kernel_version_is_set(fix->upstream), ours = kernel_version_same_branch(fix->upstream, version);
    bool fixed = ours && kernel_version_compare(fix->upstream, version) <= 0;

    return (Judgement){
        .verdict = fixed ? VERDICT_FIXED : VERDICT_REVIEW,
        .reason = xasprintf("Debian's changelog has its fix in %s%s%s", upstream ? "" : "a patch in package ",
                            upstream ? FORMAT_VERSION(fix->upstream) : fix->package_version,
                            fixed ? "" : "; whether this kernel has the bug is unknown"),
        .fixed_in = ours ? fix->upstream : (KernelVersion){0},
    };
}

static Judgement judge_by_record(const Cve *cve, KernelVersion version) {
    const Advisory *advisory = cve->advisory;

    if (!advisory)
        return judge_by_changelog(cve->debian_fix, version);
    if (advisory->rejected)
        return (Judgement){.verdict = VERDICT_REJECTED, .reason = xstrdup("the CNA withdrew it")};
    if (advisory->defect)
        return (Judgement){.verdict = VERDICT_REVIEW, .reason = xstrdup(advisory->defect)};
    return judge_by_version(advisory, version);
}

Judgement judge_by_evidence(const Cve *cve, const Subject *subject) {
    Judgement judgement = judge_by_record(cve, subject->version);

    judge_by_patches(cve, subject, &judgement);
    if (judgement.verdict == VERDICT_AFFECTED && subject->has_files)
        judge_by_files(cve->advisory, subject, &judgement);

    judgement.assessment = cve->assessment;
    return judgement;
}

static const char *describe_presence(const Subject *subject, const char *file) {
    if (map_get(&subject->compiled, file))
        return "compiled";
    return map_get(&subject->tree, file) ? "present" : "absent";
}

/* The hash covers only facts, and none of Refit's wording, so that an upgrade of Refit reopens nothing. Fixes on other
 * branches are left out too. */
char *decision_id(const Cve *cve, const Subject *subject, const Judgement *by_evidence) {
    const Advisory *advisory = cve_advisory_or_empty(cve);
    Hasher hasher = hasher_start();

    hasher_add_text(&hasher, verdict_names[by_evidence->verdict]);
    hasher_add_text(&hasher, FORMAT_VERSION(version_that_introduced(advisory, subject->version)));
    hasher_add_text(&hasher, FORMAT_VERSION(by_evidence->fixed_in));
    hasher_add_text(&hasher, text_or(advisory->cvss, ""));
    hasher_add_text(&hasher, cve->assessment.priority == PRIORITY_EXPLOITED ? "exploited" : "");

    VECTOR_FOREACH(const char, file, &advisory->files) {
        hasher_add_text(&hasher, file);
        hasher_add_text(&hasher, describe_presence(subject, file));
    }
    return xasprintf("%s/%s", cve->id, hasher_finish(&hasher).hex);
}

static void apply_decision(Judgement *judgement, const Decision *decision) {
    _cleanup_free_ char *by_evidence = TAKE_PTR(judgement->reason);

    judgement->reason = decision->verdict == judgement->verdict
                            ? TAKE_PTR(by_evidence)
                            : xasprintf("%s decided so: %s (by the evidence it is %s: %s)", decision->author,
                                        decision->reason, verdict_names[judgement->verdict], by_evidence);
    judgement->verdict = decision->verdict;
    if (decision->priority != judgement->assessment.priority)
        judgement->assessment = (Assessment){.priority = decision->priority, .reason = "a person decided so"};
}

/* The evidence has changed since the decision, so a dismissal no longer holds. What the person kept open or ranked
 * higher stays so, until the evidence settles it. */
static void apply_lapsed_decision(Judgement *judgement, const Decision *decision) {
    _cleanup_free_ char *by_evidence = TAKE_PTR(judgement->reason);

    if (verdict_is_open(decision->verdict) && !verdict_is_open(decision->basis) &&
        judgement->verdict == decision->basis)
        judgement->verdict = VERDICT_REVIEW;
    if (decision->priority > judgement->assessment.priority)
        judgement->assessment =
            (Assessment){.priority = decision->priority, .reason = "a person decided so, on other evidence"};

    judgement->has_lapsed = true;
    judgement->reason = verdict_is_open(judgement->verdict) && decision->verdict != decision->basis
                            ? xasprintf("reopened, because the evidence has changed since %s decided %s; %s",
                                        decision->author, verdict_names[decision->verdict], by_evidence)
                            : TAKE_PTR(by_evidence);
}

Judgement judge(const Cve *cve, const Subject *subject) {
    Judgement judgement = judge_by_evidence(cve, subject);
    _cleanup_free_ char *id = cve->decisions.count > 0 ? decision_id(cve, subject, &judgement) : NULL;

    VECTOR_FOREACH(const Decision, decision, &cve->decisions) {
        if (id && streq(decision->id, id)) {
            judgement.decision = decision;
            apply_decision(&judgement, decision);
            return judgement;
        }
        if (!judgement.decision || decision->time_usec > judgement.decision->time_usec)
            judgement.decision = decision;
    }

    if (judgement.decision)
        apply_lapsed_decision(&judgement, judgement.decision);
    return judgement;
}

Judgements judge_all(const Knowledge *knowledge, const Subject *subject) {
    Judgements judgements = {
        .items = xcalloc(knowledge->cves.count, sizeof(Judgement)),
        .count = knowledge->cves.count,
        .version = subject->version,
        .horizon = knowledge_horizon(knowledge, subject->version),
        .digest = subject->digest,
        .built_usec = subject->built_usec,
        .has_files = subject->has_files,
    };

    STRING_COPY(judgements.release, subject->release);
    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        judgements.items[cve->index] = judge(cve, subject);
    return judgements;
}

void judgements_done(Judgements *judgements) {
    ARRAY_FOREACH(judgement, judgements->items, judgements->count)
        judgement_done(judgement);

    free(judgements->items);
    *judgements = (Judgements){0};
}
