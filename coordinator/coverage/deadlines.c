#include "coordinator/coverage/deadlines.h"

#include "coordinator/journal/alarms.h"
#include "coordinator/kernels/channels.h"
#include "lib/base/text.h"

typedef struct Finding {
    Kernel *before; /* a copy */
    Vector policies;
    char cause[CVE_ID_SIZE]; /* the first CVE that calls for one of them */

    uint64_t overdue;
    char worst[CVE_ID_SIZE]; /* of the highest priority, and then the longest overdue */
    Priority worst_priority;
    usec_t worst_deadline_usec;
} Finding;

typedef struct Review {
    Deadlines *deadlines;
    usec_t now, fleet_began_usec;
    Vector containments; /* copies */
    Finding *findings;
    size_t finding_count;

    Callback done;
    void *userdata;
} Review;

usec_t deadline_of(const DeadlineRules *rules, const Cve *cve, const Judgement *judgement, usec_t fleet_began) {
    usec_t limit = rules->limits_usec[judgement->assessment.priority];

    if (limit == 0 || fleet_began == 0 || (rules->need_fix && !kernel_version_is_set(judgement->fixed_in)))
        return 0;
    return MAX(cve_known_since(cve), fleet_began) + limit;
}

static void call_for(Finding *finding, const char *policy, const char *cve) {
    if (finding->policies.count == 0)
        STRING_COPY(finding->cause, cve);
    if (!strings_contain(&finding->policies, policy))
        strings_add(&finding->policies, policy);
}

/* Without its advisory a CVE cannot be judged, and then its containment stays where it is. */
static void apply_orders(const Review *review, const Knowledge *knowledge, const Judgements *judgements,
                         Finding *finding) {
    VECTOR_FOREACH(const Containment, containment, &review->containments) {
        const Cve *cve = knowledge ? map_get(&knowledge->by_id, containment->cve) : NULL;

        if (cve ? verdict_is_open(judgements->items[cve->index].verdict)
                : list_contains(finding->before->containment, containment->policy))
            call_for(finding, containment->policy, containment->cve);
    }
}

static bool is_worse(const Finding *finding, Priority priority, usec_t deadline) {
    if (priority != finding->worst_priority)
        return priority > finding->worst_priority;
    return deadline < finding->worst_deadline_usec;
}

static void count_overdue(const Review *review, const Knowledge *knowledge, const Judgements *judgements,
                          Finding *finding) {
    const DeadlineRules *rules = review->deadlines->rules;

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        const Judgement *judgement = &judgements->items[cve->index];
        usec_t deadline = deadline_of(rules, cve, judgement, review->fleet_began_usec);

        if (!verdict_is_open(judgement->verdict) || deadline == 0 || deadline > review->now)
            continue;

        if (finding->overdue++ == 0 || is_worse(finding, judgement->assessment.priority, deadline)) {
            STRING_COPY(finding->worst, cve->id);
            finding->worst_priority = judgement->assessment.priority;
            finding->worst_deadline_usec = deadline;
        }
    }
    if (finding->overdue > 0 && rules->policy)
        call_for(finding, rules->policy, finding->worst);
}

static void keep_overdue(const Review *review, Finding *finding) {
    const DeadlineRules *rules = review->deadlines->rules;

    finding->overdue = finding->before->overdue;
    if (rules->policy && list_contains(finding->before->containment, rules->policy) && finding->overdue > 0)
        call_for(finding, rules->policy, finding->before->contained_for);
}

/* With no list of exploited CVEs, the one that a kernel was contained for may only seem to be less urgent now. */
static bool may_be_exploited(const Review *review, const Knowledge *knowledge, const Judgements *judgements,
                             const Kernel *kernel) {
    const Cve *cve = map_get(&knowledge->by_id, kernel->contained_for);
    Judgement as_exploited;
    usec_t deadline;

    if (knowledge->has_exploited_list || !cve)
        return false;

    as_exploited = judgements->items[cve->index];
    if (!verdict_is_open(as_exploited.verdict) || (as_exploited.decision && !as_exploited.has_lapsed))
        return false;

    as_exploited.assessment.priority = PRIORITY_EXPLOITED;
    deadline = deadline_of(review->deadlines->rules, cve, &as_exploited, review->fleet_began_usec);
    return deadline > 0 && deadline <= review->now;
}

/* Losing the advisories fixes nothing, so it lifts nothing. An operator can still lift an order. */
static void run_review(void *job) {
    Review *review = job;
    Advisor *advisor = review->deadlines->advisor;
    bool has_deadlines = review->deadlines->rules->limits_usec[PRIORITY_EXPLOITED] > 0;
    const Knowledge *knowledge = NULL;
    bool has_knowledge = advisor_knowledge(advisor, &knowledge, NULL) >= 0;

    ARRAY_FOREACH(finding, review->findings, review->finding_count) {
        const Judgements *judgements = NULL;
        bool is_judged =
            has_knowledge && advisor_judgements(advisor, finding->before->digest, &judgements, &(Error){0}) >= 0;

        apply_orders(review, is_judged ? knowledge : NULL, judgements, finding);
        if (is_judged)
            count_overdue(review, knowledge, judgements, finding);
        if (!has_deadlines || finding->overdue > 0)
            continue;

        if (!is_judged || !knowledge->has_records || may_be_exploited(review, knowledge, judgements, finding->before))
            keep_overdue(review, finding);
    }
}

static void sound_alarm(const Review *review, const Kernel *kernel, const Finding *finding, uint64_t sandboxes) {
    const char *policy = review->deadlines->rules->policy;
    _cleanup_free_ char *subject = xasprintf("kernel " DIGEST_SHORT, kernel->digest);
    _cleanup_free_ char *detail = xasprintf(
        "%" PRIu64 " %s Linux %s, on which %" PRIu64 " %s past the deadline; %s (%s) was due at %.19sZ%s%s", sandboxes,
        plural(sandboxes, "sandbox runs", "sandboxes run"), kernel->release, finding->overdue,
        plural(finding->overdue, "CVE is", "CVEs are"), finding->worst, priority_names[finding->worst_priority],
        FORMAT_TIME(finding->worst_deadline_usec), policy ? "; contained by policy " : "", text_or(policy, ""));

    alarm_raise(review->deadlines->census->fleet, ALARM_DEADLINE_MISSED, subject, detail, review->now);
}

static void apply_finding(const Review *review, Finding *finding) {
    const Census *census = review->deadlines->census;
    Kernel *kernel = map_get(&census->fleet->kernels, finding->before->digest);
    uint64_t sandboxes = census_count_on(census, kernel->digest), overdue = sandboxes > 0 ? finding->overdue : 0;
    _cleanup_free_ char *policies = NULL;

    strings_sort(&finding->policies);
    policies = strings_join(&finding->policies, ",");
    if (overdue == kernel->overdue && streq(policies, kernel->containment) &&
        streq(finding->cause, kernel->contained_for))
        return;

    if (TAKE_VALUE(kernel->overdue, overdue) < overdue && !isempty(finding->worst))
        sound_alarm(review, kernel, finding, sandboxes);
    string_replace(&kernel->containment, policies);
    string_replace(&kernel->contained_for, finding->cause);
    fleet_save(census->fleet, RECORD_KERNEL, kernel);
}

static void finish_review(void *job) {
    _cleanup_free_ Review *review = job;

    ARRAY_FOREACH(finding, review->findings, review->finding_count) {
        apply_finding(review, finding);
        record_free(RECORD_KERNEL, finding->before);
        strings_done(&finding->policies);
    }
    VECTOR_FOREACH(Containment, containment, &review->containments)
        record_free(RECORD_CONTAINMENT, containment);
    vector_done(&review->containments);
    free(review->findings);

    if (review->done)
        review->done(review->userdata);
}

void deadlines_review(Deadlines *deadlines, Callback done, void *userdata) {
    const Census *census = deadlines->census;
    _cleanup_vector_ Vector staged = channels_kernels_to_stage(census->fleet);
    bool may_find = deadlines->rules->limits_usec[PRIORITY_EXPLOITED] > 0 || census->fleet->containments.count > 0;
    Review *review = new0(Review);

    *review = (Review){
        .deadlines = deadlines,
        .now = now_realtime(),
        .fleet_began_usec = census_began(census),
        .done = done,
        .userdata = userdata,
    };
    MAP_FOREACH(const Containment, containment, &census->fleet->containments)
        vector_push(&review->containments, record_copy(RECORD_CONTAINMENT, containment));

    MAP_FOREACH(const Kernel, kernel, &census->fleet->kernels)
        if (kernel->overdue > 0 || !isempty(kernel->containment) ||
            (may_find && (strings_contain(&staged, kernel->digest) || census_count_on(census, kernel->digest) > 0))) {
            Finding *finding = ARRAY_APPEND(review->findings, review->finding_count);

            finding->before = record_copy(RECORD_KERNEL, kernel);
        }

    advisor_submit(deadlines->advisor, run_review, finish_review, review);
}

static void note_review_done(void *userdata) {
    ((Deadlines *)userdata)->is_reviewing = false;
}

static void on_timer(void *userdata) {
    Deadlines *deadlines = userdata;

    if (!TAKE_VALUE(deadlines->is_reviewing, true))
        deadlines_review(deadlines, note_review_done, deadlines);
}

void deadlines_start(Deadlines *deadlines, sd_event *event) {
    watch_every(&deadlines->timer, event, USEC_PER_SEC, on_timer, deadlines);
}
