/* Which kernels run, and how far one fix has got. */
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/study.h"
#include "coordinator/coverage/series.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

#define LABELS_LISTED_MAX 200

static void add_share(json_t *shares, const char *digest, const char *key, const char *name, uint64_t count) {
    JSON_FOREACH(share, shares)
        if (streq(json_text_at(share, "digest"), digest)) {
            json_object_set_new(share, "sandboxes", json_count(json_count_at(share, "sandboxes") + count));
            return;
        }
    json_array_append_new(
        shares, JSON_OBJECT({"digest", json_text(digest)}, {key, json_text(name)}, {"sandboxes", json_count(count)}));
}

static json_t *add_percents(json_t *shares, uint64_t total) {
    JSON_FOREACH(share, shares)
        json_object_set_new(share, "percent", json_percent(json_count_at(share, "sandboxes"), total));
    return shares;
}

/* With no verdicts there are still shares to show. */
static void add_open_counts(Advisor *advisor, json_t *kernels) {
    const Knowledge *knowledge;
    const Judgements *judgements;

    JSON_FOREACH(share, kernels) {
        bool is_judged = advisor_knowledge(advisor, &knowledge, NULL) >= 0 &&
                         advisor_judgements(advisor, json_text_at(share, "digest"), &judgements, &(Error){0}) >= 0;

        json_object_set_new(share, "open_by_remedy",
                            is_judged ? describe_remedies(knowledge, judgements->open_by_remedy) : json_null());
    }
}

static int answer_with_shares(BackgroundJob *job) {
    const Study *study = &((StudyJob *)job)->study;
    const History *history = &study->history;
    _cleanup_free_ uint64_t *counts = history_last_counts(history);
    json_t *kernels = json_array(), *vmms = json_array(), *releases = json_object();
    usec_t width = series_merged_width(history, study->from_usec, study->to_usec);
    uint64_t total = 0;

    ARRAY_FOREACH(judged, history->kernels, history->kernel_count) {
        json_object_set_new(releases, judged->kernel->digest, json_text(judged->kernel->release));

        for (size_t i = 0; i < history->cohort_count; i++)
            if (counts[i] > 0 && history->cohorts[i].running == judged) {
                const Cohort *cohort = history->cohorts[i].cohort;

                add_share(kernels, cohort->kernel, "release", judged->kernel->release, counts[i]);
                add_share(vmms, cohort->vmm_digest, "version", cohort->vmm, counts[i]);
                total += counts[i];
            }
    }

    add_open_counts(job->request->api->advisor, kernels);
    job->reply = JSON_OBJECT({"total", json_count(total)}, {"kernels", add_percents(kernels, total)},
                             {"vmms", add_percents(vmms, total)}, {"releases", releases},
                             {"step_seconds", width > 0 ? json_seconds(width) : json_null()},
                             {"history", series_of_kernels(history, study->from_usec, study->to_usec)});
    study_add_basis((StudyJob *)job, job->reply);
    return 0;
}

static int answer_for_cve(BackgroundJob *job) {
    StudyJob *asked = (StudyJob *)job;
    const Study *study = &asked->study;
    _cleanup_(fixes_done) Fixes fixes = {0};
    _cleanup_(curve_done) Curve curve = {0};
    const Cve *cve;
    int r;

    r = study_gather_verdicts(asked);
    if (r < 0)
        return r;

    r = knowledge_find(study->knowledge, job->request->parameter, &cve, &job->request->error);
    if (r < 0)
        return r;

    fixes = fixes_find(study, cve);
    curve = fix_curve(study, fixes.items);
    job->reply = describe_fix(study, fixes.items);
    json_object_set_new(job->reply, "curve", series_of_curve(&curve, study->from_usec, study->to_usec));
    study_add_basis(asked, job->reply);
    return 0;
}

static int ask(Request *request, int (*answer)(BackgroundJob *)) {
    StudyJob asked;
    int r;

    r = study_read(request, GRAIN_COARSE, answer, &asked);
    if (r < 0)
        return r;

    return job_submit(xmemdup(&asked, sizeof(asked)));
}

static int show_shares(Request *request) {
    return ask(request, answer_with_shares);
}

static int show_cve_coverage(Request *request) {
    return ask(request, answer_for_cve);
}

static void add_label_pairs(const char *labels, Vector *pairs) {
    _cleanup_json_ json_t *parsed = json_loads(labels, 0, NULL);
    const char *key;
    json_t *value;

    json_object_foreach(parsed, key, value) {
        _cleanup_free_ char *pair = xasprintf("%s=%s", key, text_or(json_string_value(value), ""));

        if (pairs->count < LABELS_LISTED_MAX && !strings_contain(pairs, pair))
            strings_add(pairs, pair);
    }
}

static int list_labels(Request *request) {
    const Census *census = request->api->census;
    _cleanup_strings_ Vector pairs = {0};
    _cleanup_(map_done) Map seen = {0};

    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts)
        if (caller_sees(&request->caller, cohort->tenant))
            map_put(&seen, cohort->labels, cohort->labels);
    MAP_FOREACH(const char, labels, &seen)
        add_label_pairs(labels, &pairs);

    strings_sort(&pairs);
    return request_reply(request, 200,
                         JSON_OBJECT({"keys", json_texts(census->reporting_labels)}, {"labels", json_texts(&pairs)}));
}

const Route coverage_routes[] = {
    {"GET", "/v1/reporting-labels", MAY_READ_OWN, list_labels, .is_bulk = true},
    {"GET", "/v1/coverage", MAY_READ_OWN, show_shares, QUERY(STUDY_PARAMETERS), .is_gauge = true, .is_bulk = true},
    {"GET", "/v1/coverage/*", MAY_READ_OWN, show_cve_coverage, QUERY(STUDY_PARAMETERS), .is_bulk = true},
    {0},
};
