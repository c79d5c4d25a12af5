#include "kernel-builds/triage/verdict.h"

#include "kernel-builds/triage/by-diff.h"
#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/by-patches.h"
#include "kernel-builds/triage/by-signs.h"
#include "kernel-builds/triage/by-version.h"
#include "kernel-builds/triage/fix-commits.h"
#include "kernel-builds/triage/remedy.h"
#include "lib/base/text.h"

static Judgement judge_by_changelog(const DebianFix *fix, KernelVersion version) {
    bool upstream = kernel_version_is_set(fix->upstream), ours = kernel_version_same_branch(fix->upstream, version);
    bool fixed = ours && !fix->is_reverted && kernel_version_compare(fix->upstream, version) <= 0;

    return (Judgement){
        .verdict = fixed ? VERDICT_FIXED : VERDICT_REVIEW,
        .reason = xasprintf("Debian's changelog has its fix in %s%s%s", upstream ? "" : "a patch in package ",
                            upstream ? FORMAT_VERSION(fix->upstream) : fix->package_version,
                            fixed              ? ""
                            : fix->is_reverted ? ", and reverts it later"
                                               : "; whether this kernel has the bug is unknown"),
        .fixed_in = ours && !fix->is_reverted ? fix->upstream : (KernelVersion){0},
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

static void judge_by_code(const Knowledge *knowledge, const Advisory *advisory, const Subject *subject,
                          Judgement *judgement) {
    _cleanup_vector_ Vector diffs = {0};

    judge_by_files(advisory, subject, judgement);
    judgement->by_files = judgement->verdict;
    if (!verdict_is_open(judgement->verdict))
        return;

    diffs = fix_diffs(knowledge, advisory, subject->version);
    if (!judge_by_diffs(advisory, &diffs, subject, judgement))
        judge_by_signs(advisory, subject, judgement);
}

/* Where the versions leave doubt, code that is not there at all still settles it. */
static void judge_doubtful_version(const Advisory *advisory, const Subject *subject, Judgement *judgement) {
    _cleanup_(judgement_done) Judgement by_files = {.reason = xstrdup(judgement->reason)};

    judge_by_files(advisory, subject, &by_files);
    if (by_files.verdict == VERDICT_NOT_BUILT)
        judgement_set(judgement, VERDICT_NOT_BUILT, TAKE_PTR(by_files.reason));
}

Judgement judge_by_evidence(const Knowledge *knowledge, const Cve *cve, const Subject *subject) {
    Judgement judgement = judge_by_record(cve, subject->version);

    judge_by_patches(knowledge, cve, subject, &judgement);
    judgement.by_files = judgement.verdict;
    if (judgement.verdict == VERDICT_AFFECTED && subject->has_files)
        judge_by_code(knowledge, cve->advisory, subject, &judgement);
    else if (judgement.verdict == VERDICT_REVIEW && subject->has_files && cve->advisory && !cve->advisory->defect)
        judge_doubtful_version(cve->advisory, subject, &judgement);

    judgement.assessment = cve->assessment;
    return judgement;
}

static const char *describe_presence(const Subject *subject, const char *file) {
    if (map_get(&subject->compiled, file))
        return "compiled";
    return map_get(&subject->tree, file) ? "present" : "absent";
}

/* The hash covers only facts, and none of Refit's wording, so that an upgrade of Refit reopens nothing. Fixes on other
 * branches are left out too, and so is what diffs and signs show. */
char *decision_id(const Cve *cve, const Subject *subject, const Judgement *by_evidence) {
    const Advisory *advisory = cve_advisory_or_empty(cve);
    Hasher hasher = hasher_start();

    hasher_add_text(&hasher, verdict_names[by_evidence->by_files]);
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

/* One that was made while a diff or a sign had closed the CVE is no dismissal, and cannot close it where they do not.
 */
static bool decision_holds(const Decision *decision, const char *id, const Judgement *by_evidence) {
    bool rests_on_evidence = !verdict_is_open(decision->basis) && !verdict_is_open(decision->verdict);

    return streq(decision->id, id) && !(rests_on_evidence && verdict_is_open(by_evidence->verdict));
}

static void apply_decisions(const Cve *cve, const Subject *subject, Judgement *judgement) {
    _cleanup_free_ char *id = decision_id(cve, subject, judgement);

    VECTOR_FOREACH(const Decision, decision, &cve->decisions) {
        if (decision_holds(decision, id, judgement)) {
            judgement->decision = decision;
            apply_decision(judgement, decision);
            return;
        }
        if (!judgement->decision || decision->time_usec > judgement->decision->time_usec)
            judgement->decision = decision;
    }

    if (judgement->decision)
        apply_lapsed_decision(judgement, judgement->decision);
}

Judgement judge(const Knowledge *knowledge, const Cve *cve, const Subject *subject) {
    Judgement judgement = judge_by_evidence(knowledge, cve, subject);

    if (cve->decisions.count > 0)
        apply_decisions(cve, subject, &judgement);
    if (verdict_is_open(judgement.verdict))
        find_remedy(knowledge, cve, subject->version, &judgement);
    return judgement;
}

Judgements judge_all(const Knowledge *knowledge, const Subject *subject) {
    Judgements judgements = {
        .items = xcalloc(knowledge->cves.count, sizeof(Judgement)),
        .is_notable = xcalloc(knowledge->cves.count, sizeof(bool)),
        .count = knowledge->cves.count,
        .version = subject->version,
        .horizon = knowledge_horizon(knowledge, subject->version),
        .digest = subject->digest,
        .built_usec = subject->built_usec,
        .profile = subject->profile,
        .has_files = subject->has_files,
    };

    STRING_COPY(judgements.release, subject->release);
    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        Judgement judgement = judge(knowledge, cve, subject);

        judgements.items[cve->index] = judgement;
        judgements.is_notable[cve->index] = verdict_is_open(judgement.verdict) || judgement.decision;
        judgements.open_by_remedy[judgement.remedy] += verdict_is_open(judgement.verdict);
    }
    return judgements;
}

void judgements_note_newer(Judgements *judgements, const Judgements *newer) {
    if (!kernel_version_same_branch(judgements->version, newer->version) ||
        kernel_version_compare(newer->version, judgements->version) < 0)
        return;

    for (size_t i = 0; i < judgements->count; i++) {
        Judgement *judgement = &judgements->items[i];

        if (verdict_is_open(judgement->verdict) && judgement->remedy != REMEDY_UPDATE &&
            newer->items[i].verdict == VERDICT_FIXED) {
            judgements->open_by_remedy[judgement->remedy]--;
            judgements->open_by_remedy[REMEDY_UPDATE]++;
            judgement->remedy = REMEDY_UPDATE;
            judgement->remedy_release = newer->version;
        }
    }
}

void judgements_done(Judgements *judgements) {
    ARRAY_FOREACH(judgement, judgements->items, judgements->count)
        judgement_done(judgement);

    free(judgements->items);
    free(judgements->is_notable);
    *judgements = (Judgements){0};
}
