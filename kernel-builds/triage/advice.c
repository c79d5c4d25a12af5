#include "kernel-builds/triage/advice.h"

#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/by-option.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"
#include "lib/bundle/long-term.h"

#define OLDEST_BRANCH ((KernelVersion){.major = 6, .minor = 1})
#define BACKPORT_PERIOD_USEC (365 * USEC_PER_DAY)

typedef struct Waits {
    usec_t *items;
    size_t count;
} Waits;

static usec_t release_time(const Knowledge *knowledge, KernelVersion version) {
    const Release *release = map_get(&knowledge->releases, FORMAT_VERSION(version));

    return release && !release->is_upload ? release->time_usec : 0;
}

static bool lists_compiled_file(const Advisory *advisory, const Subject *subject) {
    VECTOR_FOREACH(const char, path, &advisory->files)
        if (file_state(subject, path) == FILE_COMPILED)
            return true;
    return false;
}

/* From the first release anywhere that had the fix, until this branch's. */
static void add_wait(const Knowledge *knowledge, const Advisory *advisory, KernelVersion fixed_in, Waits *waits) {
    usec_t backported = release_time(knowledge, fixed_in), first = backported;

    if (fixed_in.stable == 0 || backported == 0 ||
        backported + BACKPORT_PERIOD_USEC < knowledge_as_of(knowledge, FEED_RECORDS))
        return;

    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (range_is_last_fix(advisory, range) && release_time(knowledge, range->fixed) > 0)
            first = MIN(first, release_time(knowledge, range->fixed));
    *ARRAY_APPEND(waits->items, waits->count) = backported - first;
}

static int compare_waits(const void *a, const void *b) {
    return CMP(*(const usec_t *)a, *(const usec_t *)b);
}

/* Frees them. */
static json_t *describe_waits(Waits waits) {
    _cleanup_free_ usec_t *sorted = waits.items;

    if (waits.count == 0)
        return json_null();

    qsort(sorted, waits.count, sizeof(usec_t), compare_waits);
    return JSON_OBJECT({"sample", json_count(waits.count)},
                       {"median_seconds", json_seconds(sorted[howmany(waits.count, 2) - 1])},
                       {"p90_seconds", json_seconds(sorted[howmany(waits.count * 9, 10) - 1])});
}

static json_t *describe_branch(const Knowledge *knowledge, const Subject *subject, const KnownBranch *branch) {
    _cleanup_(subject_done) Subject there = {.version = branch->head};
    _cleanup_(judgements_done) Judgements judgements = {0};
    uint64_t open = 0, urgent = 0;
    Waits waits = {0};

    subject_copy_files(&there, subject);
    judgements = judge_all(knowledge, &there);
    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        const Judgement *judgement = &judgements.items[cve->index];

        open += verdict_is_open(judgement->verdict);
        urgent += verdict_is_open(judgement->verdict) && judgement->assessment.priority > PRIORITY_ROUTINE;
        if (judgement->verdict == VERDICT_FIXED && cve->advisory && lists_compiled_file(cve->advisory, subject))
            add_wait(knowledge, cve->advisory, judgement->fixed_in, &waits);
    }

    return JSON_OBJECT(
        {"branch", json_sprintf("%u.%u", branch->head.major, branch->head.minor)},
        {"release", json_text(FORMAT_VERSION(branch->head))},
        {"current", json_boolean(kernel_version_same_branch(branch->head, subject->version))},
        {"maintained", json_boolean(branch->is_maintained)}, {"long_term", json_boolean(long_term_end(branch->head))},
        {"end_of_life", json_text(long_term_end(branch->head))}, {"open", json_count(open)},
        {"urgent", json_count(urgent)}, {"awaiting_backport", json_count(judgements.open_by_remedy[REMEDY_BRANCH])},
        {"backport_wait", describe_waits(waits)});
}

/* The long-term branch with the fewest CVEs open that are not routine, and of equals the newest. */
static json_t *recommend(const json_t *branches) {
    const json_t *best = NULL;

    JSON_FOREACH(branch, branches)
        if (json_is_true(json_at(branch, "long_term")) && json_is_true(json_at(branch, "maintained")) &&
            (!best || json_count_at(branch, "urgent") <= json_count_at(best, "urgent")))
            best = branch;
    return json_text(json_text_at(best, "branch"));
}

int advise(const Knowledge *knowledge, const Subject *subject, const Judgements *judgements, usec_t now, json_t **ret,
           Error *error) {
    json_t *branches, *warnings, *options = NULL;

    if (!knowledge->has_records)
        return error_set(error, -EBUSY, "comparing branches takes the kernel CNA's records; see `refit feed add`");
    if (!subject->has_files)
        return error_set(error, -EINVAL, "comparing branches takes a build's files: use a bundle or a build folder");

    branches = json_array();
    ARRAY_FOREACH(branch, knowledge->branches.items, knowledge->branches.count)
        if (kernel_version_same_branch(branch->head, subject->version) ||
            (branch->is_maintained && kernel_version_compare(branch->head, OLDEST_BRANCH) >= 0))
            json_array_append_new(branches, describe_branch(knowledge, subject, branch));

    warnings = json_array();
    triage_add_warnings(knowledge, judgements, now, warnings);
    if (knowledge->releases.count == 0)
        json_array_append_new(warnings,
                              json_text("No feed has release dates, so the wait for backports is not known."));
    if (subject->conditions.count > 0)
        rank_options(knowledge, judgements, subject, &options, NULL);

    *ret =
        JSON_OBJECT({"kernel", describe_judged_kernel(judgements)},
                    {"records_as_of", json_time(knowledge_as_of(knowledge, FEED_RECORDS))}, {"branches", branches},
                    {"recommended", recommend(branches)}, {"options", json_or_null(options)}, {"warnings", warnings});
    return 0;
}
