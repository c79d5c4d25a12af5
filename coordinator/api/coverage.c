/* Which kernels run, and how far one fix has got. */
#include "coordinator/api/question.h"
#include "coordinator/coverage/series.h"
#include "lib/base/text.h"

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

static int answer_with_shares(Errand *errand) {
    const Study *study = &((Question *)errand)->study;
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

    errand->reply = JSON_OBJECT({"total", json_count(total)}, {"kernels", add_percents(kernels, total)},
                                {"vmms", add_percents(vmms, total)}, {"releases", releases},
                                {"step_seconds", width > 0 ? json_seconds(width) : json_null()},
                                {"history", series_of_kernels(history, study->from_usec, study->to_usec)});
    question_add_basis((Question *)errand, errand->reply);
    return 0;
}

static int answer_for_cve(Errand *errand) {
    Question *question = (Question *)errand;
    const Study *study = &question->study;
    _cleanup_(fixes_done) Fixes fixes = {0};
    _cleanup_(curve_done) Curve curve = {0};
    const Cve *cve;
    int r;

    r = question_gather_verdicts(question);
    if (r >= 0)
        r = knowledge_find(study->knowledge, errand->request->parameter, &cve, &errand->request->error);
    if (r < 0)
        return r;

    fixes = fixes_find(study, cve);
    curve = fix_curve(study, fixes.items);
    errand->reply = describe_fix(study, fixes.items);
    json_object_set_new(errand->reply, "curve", series_of_curve(&curve, study->from_usec, study->to_usec));
    question_add_basis(question, errand->reply);
    return 0;
}

static int ask(Request *request, int (*answer)(Errand *)) {
    Question question;
    int r = question_read(request, answer, &question);

    return r < 0 ? r : request_ask_advisor(xmemdup(&question, sizeof(question)));
}

static int show_shares(Request *request) {
    return ask(request, answer_with_shares);
}

static int show_cve_coverage(Request *request) {
    return ask(request, answer_for_cve);
}

const Route coverage_routes[] = {
    {"GET", "/v1/coverage", FOR_VIEWERS, show_shares, QUERY(QUESTION_PARAMETERS), .is_gauge = true, .is_bulk = true},
    {"GET", "/v1/coverage/*", FOR_VIEWERS, show_cve_coverage, QUERY(QUESTION_PARAMETERS), .is_bulk = true},
    {0},
};
