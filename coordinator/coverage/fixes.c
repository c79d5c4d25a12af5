#include "coordinator/coverage/fixes.h"

#include <math.h>
#include <stdio.h>

const char *const fix_state_names[] = {"unexposed", "open", "closed", "dismissed", "vacated", NULL};
const char *const stage_names[STAGE_COUNT + 1] = {"backport", "building", "waiting", "rolling"};

/* The CVEs that are open on the same kernels have the same curve, and there are few such sets. */
typedef struct CveGroup {
    char *key;
    bool *is_exposed;
    Vector cves;
} CveGroup;

static const Judgement *judgement_on(const JudgedKernel *kernel, const Cve *cve) {
    return &kernel->judgements->items[cve->index];
}

bool fix_is_open_on(const Fix *fix, const JudgedKernel *kernel) {
    return kernel && verdict_is_open(judgement_on(kernel, fix->cve)->verdict);
}

Remedy fix_remedy_on(const Fix *fix, const JudgedKernel *kernel) {
    return judgement_on(kernel, fix->cve)->remedy;
}

static bool is_dismissed_on(const JudgedKernel *kernel, const Cve *cve) {
    const Judgement *judgement = judgement_on(kernel, cve);

    return judgement->decision && !judgement->has_lapsed && !verdict_is_open(judgement->verdict) &&
           verdict_is_open(judgement->decision->basis);
}

static bool *list_exposed_kernels(const History *history, const Cve *cve) {
    bool *is_exposed = xcalloc(history->kernel_count, sizeof(bool));

    for (size_t i = 0; i < history->kernel_count; i++)
        is_exposed[i] = verdict_is_open(judgement_on(&history->kernels[i], cve)->verdict);
    return is_exposed;
}

static Curve trace(const History *history, const bool *is_exposed) {
    _cleanup_free_ CohortExposure *exposures = history_exposures(history, is_exposed);

    return curve_trace(history->counted, history->counted_count, exposures, history->cohort_count);
}

Curve fix_curve(const Study *study, const Fix *fix) {
    _cleanup_free_ bool *is_exposed = list_exposed_kernels(&study->history, fix->cve);

    return trace(&study->history, is_exposed);
}

/* When a sandbox was first ordered to a kernel without the bug, once there was one to order it to. */
static usec_t find_first_order(const History *history, const bool *is_exposed, usec_t published) {
    ARRAY_FOREACH(sample, history->counted, history->counted_count) {
        const PastCohort *past = &history->cohorts[sample->cohort];

        if (sample->time_usec < published || sample->count == 0)
            continue;
        if (past->running && !is_exposed[past->running - history->kernels])
            return sample->time_usec;

        VECTOR_FOREACH(const JudgedKernel, other, &past->others)
            if (!is_exposed[other - history->kernels])
                return sample->time_usec;
    }
    return 0;
}

/* A date that is unknown, or out of order, leaves its stage empty. */
static void split_latency(const Study *study, Fix *fix, usec_t first_order) {
    usec_t end = fix->milestones.reached_usec[MILESTONE_COUNT - 1], time = fix->dates.starts[study->clock].time_usec;
    const usec_t ends[STAGE_COUNT] = {fix->dates.starts[CLOCK_BRANCH].time_usec, fix->dates.published.time_usec,
                                      first_order, end};

    for (Stage stage = 0; time > 0 && stage < STAGE_COUNT; stage++) {
        usec_t next = MAX(time, MIN(ends[stage], end));

        fix->stages_usec[stage] = next - TAKE_VALUE(time, next);
    }
}

/* By the kernels that its sandboxes have run. */
static bool judge_fix(const Study *study, Fix *fix) {
    const History *history = &study->history;
    const Judgement *worst = NULL;
    bool is_dismissed = false;

    for (size_t i = 0; i < history->kernel_count; i++) {
        const Judgement *judgement = judgement_on(&history->kernels[i], fix->cve);

        is_dismissed |= history->kernels[i].was_run && is_dismissed_on(&history->kernels[i], fix->cve);
        if (history->kernels[i].was_run && verdict_is_open(judgement->verdict) &&
            (!worst || judgement->assessment.priority >= worst->assessment.priority))
            worst = judgement;
    }

    fix->priority = worst ? worst->assessment.priority : fix->cve->assessment.priority;
    fix->priority_reason = worst ? worst->assessment.reason : fix->cve->assessment.reason;
    fix->deadline_usec = worst ? deadline_of(study->rules, fix->cve, worst, history->began_usec) : 0;
    return is_dismissed;
}

static FixState find_state(const Study *study, const Fix *fix, bool is_dismissed) {
    const Milestones *milestones = &fix->milestones;
    bool has_covered_fleet = milestones->reached_usec[MILESTONE_COUNT - 1] > 0;

    if (milestones->covered < milestones->total && fix->since_usec <= study->to_usec)
        return FIX_OPEN;
    if (milestones->was_exposed && !has_covered_fleet)
        return fix->since_usec <= milestones->emptied_usec ? FIX_VACATED : FIX_UNEXPOSED;
    if (is_dismissed)
        return FIX_DISMISSED;
    return milestones->was_exposed ? FIX_CLOSED : FIX_UNEXPOSED;
}

usec_t fix_covered_usec(const Fix *fix) {
    return fix->state == FIX_CLOSED || fix->state == FIX_OPEN ? fix->milestones.reached_usec[MILESTONE_COUNT - 1] : 0;
}

/* A time of 0 is not known. */
static usec_t earliest_known(usec_t a, usec_t b) {
    return a == 0 || b == 0 ? MAX(a, b) : MIN(a, b);
}

static void add_group(const Study *study, const CveGroup *group, Fixes *fixes) {
    const History *history = &study->history;
    _cleanup_(curve_done) Curve curve = trace(history, group->is_exposed);
    Milestones milestones = milestones_find(&curve);
    usec_t first_order = 0;

    VECTOR_FOREACH(const Cve, cve, &group->cves) {
        Fix fix = {.cve = cve, .dates = dates_of_cve(history, study->knowledge, cve), .milestones = milestones};
        usec_t start = fix.dates.starts[study->clock].time_usec, known = cve_known_since(cve);
        bool is_dismissed = judge_fix(study, &fix);

        fix.since_usec = earliest_known(start, known);
        fix.is_older_than_fleet = start > 0 && start < history->scope_began_usec;
        fix.exposure_seconds =
            curve_at(&curve, study->to_usec).exposure_seconds -
            curve_at(&curve, MIN(MAX(study->from_usec, fix.since_usec), study->to_usec)).exposure_seconds;

        fix.state = find_state(study, &fix, is_dismissed);
        fix.is_overdue = fix.state == FIX_OPEN && fix.deadline_usec > 0 && fix.deadline_usec < study->to_usec;
        if (fix_covered_usec(&fix) > 0) {
            if (first_order == 0)
                first_order = find_first_order(history, group->is_exposed, fix.dates.published.time_usec);
            split_latency(study, &fix, first_order);
        }
        *ARRAY_APPEND(fixes->items, fixes->count) = fix;
    }
}

static void sort_into_group(const History *history, const Cve *cve, bool is_wanted, Map *groups) {
    _cleanup_free_ char *key = xcalloc(history->kernel_count + 1, 1);
    CveGroup *group;

    for (size_t i = 0; i < history->kernel_count; i++) {
        bool is_open = verdict_is_open(judgement_on(&history->kernels[i], cve)->verdict);

        key[i] = is_open ? '1' : '0';
        is_wanted |= is_open || is_dismissed_on(&history->kernels[i], cve);
    }
    if (!is_wanted)
        return;

    group = map_get(groups, key);
    if (!group) {
        group = xmemdup(&(CveGroup){.key = TAKE_PTR(key), .is_exposed = list_exposed_kernels(history, cve)},
                        sizeof(CveGroup));
        map_put(groups, group->key, group);
    }
    vector_push(&group->cves, cve);
}

/* For each kernel, whether a sandbox that counts may be on it at the history's end. */
static bool *list_kernels_in_use(const History *history) {
    _cleanup_free_ uint64_t *counts = history_last_counts(history);
    bool *is_in_use = xcalloc(history->kernel_count, sizeof(bool));

    ARRAY_FOREACH(past, history->cohorts, history->cohort_count) {
        if (counts[past - history->cohorts] == 0)
            continue;

        if (past->running)
            is_in_use[past->running - history->kernels] = true;
        VECTOR_FOREACH(const JudgedKernel, other, &past->others)
            is_in_use[other - history->kernels] = true;
    }
    return is_in_use;
}

static void find_remedies(const History *history, Fixes *fixes) {
    _cleanup_free_ bool *is_in_use = list_kernels_in_use(history);

    ARRAY_FOREACH(fix, fixes->items, fixes->count) {
        fix->remedy = REMEDY_NONE;
        for (size_t i = 0; i < history->kernel_count; i++)
            if (is_in_use[i] && fix_is_open_on(fix, &history->kernels[i]))
                fix->remedy = MIN(fix->remedy, fix_remedy_on(fix, &history->kernels[i]));
    }
}

static int compare_ids(const void *a, const void *b) {
    return CMP(((const Fix *)a)->cve->index, ((const Fix *)b)->cve->index);
}

static bool is_notable(const History *history, size_t index) {
    ARRAY_FOREACH(kernel, history->kernels, history->kernel_count)
        if (kernel->judgements->is_notable[index])
            return true;
    return false;
}

Fixes fixes_find(const Study *study, const Cve *only) {
    _cleanup_(map_done) Map groups = {0};
    Fixes fixes = {0};

    VECTOR_FOREACH(const Cve, cve, &study->knowledge->cves)
        if (only ? cve == only : is_notable(&study->history, cve_index))
            sort_into_group(&study->history, cve, only, &groups);

    MAP_FOREACH(CveGroup, group, &groups) {
        add_group(study, group, &fixes);
        vector_done(&group->cves);
        free(group->is_exposed);
        free(group->key);
        free(group);
    }

    find_remedies(&study->history, &fixes);
    if (fixes.count > 0)
        qsort(fixes.items, fixes.count, sizeof(Fix), compare_ids);
    return fixes;
}

void fixes_done(Fixes *fixes) {
    free(TAKE_STRUCT(*fixes).items);
}

bool fix_is_in_period(const Study *study, const Fix *fix) {
    if (fix->state == FIX_CLOSED)
        return fix->milestones.reached_usec[MILESTONE_COUNT - 1] >= study->from_usec;
    if (fix->state == FIX_UNEXPOSED)
        return false;
    return (fix->milestones.emptied_usec > 0 ? fix->milestones.emptied_usec : study->to_usec) >= study->from_usec;
}

json_t *describe_milestones(const Milestones *milestones, usec_t start) {
    json_t *described = json_object();

    for (size_t i = 0; i < MILESTONE_COUNT; i++) {
        usec_t time = milestones->reached_usec[i];
        bool is_measured = time > 0 && start > 0;
        char key[8];

        snprintf(key, sizeof(key), "p%u", milestone_percents[i]);
        json_object_set_new(described, key,
                            json_build("{so so sb}", "time", json_time(time), "seconds",
                                       is_measured ? json_seconds(time > start ? time - start : 0) : json_null(),
                                       "ahead", is_measured && time < start));
    }
    return described;
}

json_t *describe_hours(double seconds) {
    return json_real(round(seconds / 3.6) / 1000);
}

static json_t *describe_new_exposure(const Milestones *milestones) {
    if (milestones->exposed_again_usec == 0)
        return json_null();
    return JSON_OBJECT({"from", json_time(milestones->exposed_again_usec)},
                       {"to", json_time(milestones->covered_again_usec)});
}

json_t *describe_fix(const Study *study, const Fix *fix) {
    const Milestones *milestones = &fix->milestones;
    const CveDates *dates = &fix->dates;
    usec_t start = dates->starts[study->clock].time_usec;
    json_t *stages = fix_covered_usec(fix) > 0 && start > 0 ? json_object() : json_null();

    for (Stage stage = 0; json_is_object(stages) && stage < STAGE_COUNT; stage++)
        json_object_set_new(stages, stage_names[stage], json_seconds(fix->stages_usec[stage]));

    return JSON_OBJECT(
        {"id", json_text(fix->cve->id)}, {"title", json_text(cve_title(fix->cve))},
        {"priority", json_text(priority_names[fix->priority])}, {"priority_reason", json_text(fix->priority_reason)},
        {"state", json_text(fix_state_names[fix->state])},
        {"remedy", json_text(fix->state == FIX_OPEN ? remedy_names[fix->remedy] : NULL)},
        {"older_than_fleet", json_boolean(fix->is_older_than_fleet)},
        {"age_seconds",
         fix->state == FIX_OPEN && fix->since_usec > 0 ? json_seconds(study->to_usec - fix->since_usec) : json_null()},
        {"deadline", json_time(fix->deadline_usec)}, {"overdue", json_boolean(fix->is_overdue)},
        {"exposure_sandbox_hours", describe_hours(fix->exposure_seconds)}, {"covered", json_count(milestones->covered)},
        {"total", json_count(milestones->total)}, {"percent", json_percent(milestones->covered, milestones->total)},
        {"clock", json_text(start_clock_names[study->clock])},
        {"upstream", describe_date(&dates->starts[CLOCK_UPSTREAM])},
        {"branch", describe_date(&dates->starts[CLOCK_BRANCH])},
        {"disclosure", describe_date(&dates->starts[CLOCK_DISCLOSURE])}, {"built", describe_date(&dates->built)},
        {"published", describe_date(&dates->published)}, {"coverage", describe_milestones(milestones, start)},
        {"stage_seconds", stages}, {"exposed_again", describe_new_exposure(milestones)});
}
