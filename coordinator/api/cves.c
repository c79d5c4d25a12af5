/* One CVE: its evidence, what is added by hand, and people's decisions. A change is answered with the CVE as it
 * then stands. */
#include "coordinator/api/api.h"
#include "coordinator/coverage/history.h"
#include "coordinator/fleet/channels.h"
#include "kernel-builds/triage/report.h"
#include "lib/base/text.h"

#define REASON_LENGTH_MAX 1000
#define AUTHOR_LENGTH_MAX 200
#define FILE_LENGTH_MAX 256
#define TRACKED_MAX 10000

typedef struct Showing {
    Errand errand;
    History history;
    char id[CVE_ID_SIZE];
} Showing;

static void showing_release(Errand *errand) {
    history_done(&((Showing *)errand)->history);
}

static int run_show(Errand *errand) {
    _cleanup_json_ json_t *kernels = json_array(), *warnings = json_array();
    Advisor *advisor = errand->request->api->advisor;
    const Showing *showing = (Showing *)errand;
    Error *error = &errand->request->error;
    const Knowledge *knowledge;
    const Cve *cve;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r >= 0)
        r = knowledge_find(knowledge, showing->id, &cve, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(kernel, showing->history.kernels, showing->history.kernel_count) {
        const Judgements *judgements;
        json_t *verdict;

        r = advisor_judgements(advisor, kernel->kernel->digest, &judgements, error);
        if (r < 0)
            return r;

        verdict = describe_judgement(cve, &judgements->items[cve->index]);
        json_object_set_new(verdict, "kernel", describe_judged_kernel(judgements));
        json_array_append_new(kernels, verdict);
        triage_add_warnings(knowledge, judgements, now_realtime(), warnings);
    }

    errand->reply = describe_cve(cve);
    json_object_set(errand->reply, "kernels", kernels);
    json_object_set(errand->reply, "warnings", warnings);
    return 0;
}

static int answer_with_cve(Request *request, const char *text) {
    Showing showing = {{request, run_show, showing_release}};
    int r = cve_id_parse(text, showing.id, &request->error);

    if (r < 0)
        return r;

    showing.history = history_of_kernels(request->api->fleet);
    return request_ask_advisor(xmemdup(&showing, sizeof(showing)));
}

static int show_cve(Request *request) {
    return answer_with_cve(request, request->parameter);
}

typedef struct TrackedBody {
    const char *id, *title, *introduced, *disclosed;
    Vector fixed, files, commits;
    int priority;
} TrackedBody;

static void tracked_body_done(TrackedBody *body) {
    vector_done(&body->fixed);
    vector_done(&body->files);
    vector_done(&body->commits);
}

static int read_ranges(Request *request, const TrackedBody *body, Advisory *advisory) {
    KernelVersion introduced = {0}, fixed;

    if (body->introduced && kernel_version_parse(body->introduced, &introduced) < 0)
        return document_error(&request->body, "introduced", &request->error, "must be a version such as 5.15");

    VECTOR_FOREACH(const char, text, &body->fixed) {
        if (kernel_version_parse(text, &fixed) < 0 || kernel_version_compare(fixed, introduced) <= 0)
            return document_error(&request->body, "fixed", &request->error,
                                  "must be versions such as 6.1.172, later than the one that brought the bug");
        advisory_add_range(advisory, introduced, fixed, "");
    }
    VECTOR_FOREACH(const char, commit, &body->commits) {
        if (!starts_with_commit(commit))
            return document_error(&request->body, "commits", &request->error, "must each have all 40 hex digits");
        advisory_add_range(advisory, introduced, (KernelVersion){0}, commit);
    }

    if (advisory->range_count == 0)
        advisory_add_range(advisory, introduced, (KernelVersion){0}, "");

    /* A stable release speaks for its own branch alone, but a bug that is there came from mainline. */
    if (introduced.stable > 0)
        advisory_add_range(advisory, kernel_version_next_branch(introduced), (KernelVersion){0}, "");
    return 0;
}

/* So that adding it again cannot dismiss it, or lower it, by leaving something out. */
static void keep_earlier_entry(const TrackedCve *tracked, Advisory *advisory) {
    _cleanup_(advisory_freep) Advisory *earlier = NULL;
    _cleanup_json_ json_t *saved = NULL;

    if (!tracked)
        return;

    json_parse("", tracked->advisory, strlen(tracked->advisory), &saved, NULL);
    earlier = advisory_load(saved);
    VECTOR_FOREACH(const char, file, &earlier->files)
        advisory_add_file(advisory, file);

    advisory->given_priority = earlier->given_priority;
    advisory->published_usec = advisory->published_usec ?: earlier->published_usec;
    if (isempty(advisory->title) && earlier->title)
        string_replace(&advisory->title, earlier->title);
}

static int read_tracked(Request *request, Advisory *advisory) {
    static const Field fields[] = {
        {"id", FIELD_TEXT, offsetof(TrackedBody, id), .required = true},
        {"title", FIELD_TEXT, offsetof(TrackedBody, title), .max = TITLE_LENGTH_MAX},
        {"introduced", FIELD_TEXT, offsetof(TrackedBody, introduced)},
        {"fixed", FIELD_LIST, offsetof(TrackedBody, fixed), .max = KERNEL_VERSION_TEXT_SIZE},
        {"files", FIELD_LIST, offsetof(TrackedBody, files), .max = FILE_LENGTH_MAX},
        {"commits", FIELD_LIST, offsetof(TrackedBody, commits), .max = COMMIT_LENGTH},
        {"priority", FIELD_CHOICE, offsetof(TrackedBody, priority), .choices = priority_names},
        {"disclosed", FIELD_TEXT, offsetof(TrackedBody, disclosed)},
        {0},
    };
    _cleanup_(tracked_body_done) TrackedBody body = {.title = "", .priority = -1};
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0)
        r = cve_id_parse(body.id, advisory->id, &request->error);
    if (r >= 0)
        r = read_ranges(request, &body, advisory);
    if (r < 0)
        return r;
    if (body.disclosed && parse_time(body.disclosed, &advisory->published_usec) < 0)
        return document_error(&request->body, "disclosed", &request->error, "must be a date such as 2026-04-30");

    /* A path that is in no tree would be taken for code that is not built. */
    VECTOR_FOREACH(const char, file, &body.files) {
        if (strpbrk(file, " \t,;:*\\"))
            return document_error(&request->body, "files", &request->error,
                                  "must each be one path, such as kernel/fork.c, and \"%.100s\" is not", file);
        advisory_add_file(advisory, file);
    }

    advisory->title = xstrdup(body.title);
    advisory->given_priority = PRIORITY_ESCALATION;
    keep_earlier_entry(map_get(&request->api->fleet->tracked, advisory->id), advisory);
    if (advisory->files.count > ADVISORY_FILES_MAX)
        return document_error(&request->body, "files", &request->error,
                              "and those that were added before come to more than the limit of %d", ADVISORY_FILES_MAX);
    if (body.priority >= 0)
        advisory->given_priority = (Priority)body.priority;
    return 0;
}

/* Adding it again keeps the time of the first. */
static int add_cve(Request *request) {
    _cleanup_(advisory_freep) Advisory *advisory = advisory_new("");
    _cleanup_json_ json_t *saved = NULL;
    Fleet *fleet = request->api->fleet;
    TrackedCve *tracked, *old;
    int r;

    r = read_tracked(request, advisory);
    if (r < 0)
        return r;

    old = map_get(&fleet->tracked, advisory->id);
    if (!old && fleet->tracked.count >= TRACKED_MAX)
        return error_set(&request->error, -EBUSY, "%d CVEs were added by hand, which is the limit", TRACKED_MAX);

    advisory->seen_usec = old ? old->added_usec : now_realtime();
    saved = advisory_save(advisory);
    tracked = new0(TrackedCve);
    *tracked = (TrackedCve){xstrdup(advisory->id), json_format(saved, false), xstrdup(request->caller.name),
                            advisory->seen_usec};
    fleet_add(fleet, RECORD_TRACKED, tracked);
    record_free(RECORD_TRACKED, old);
    return answer_with_cve(request, advisory->id);
}

static int remove_cve(Request *request) {
    TrackedCve *tracked = map_get(&request->api->fleet->tracked, text_to_upper(request->parameter));

    if (!tracked)
        return error_set(&request->error, -ENOENT, "%.40s was not added by hand", request->parameter);

    fleet_delete(request->api->fleet, RECORD_TRACKED, tracked);
    return request_reply(request, 200, json_build("{ss}", "name", request->parameter));
}

typedef struct Deciding {
    Errand errand;
    int verdict, priority; /* -1 to leave it as it is */
    const char *reason, *author, *kernel;

    Digest digest;
    Decision *decision;
} Deciding;

/* A decision that leaves an earlier one's verdict or priority standing also keeps its reason. */
static char *join_reasons(const Deciding *deciding, const Judgement *current, const Judgement *by_evidence) {
    const Decision *earlier = current->has_lapsed ? NULL : current->decision;

    if (earlier && ((deciding->verdict < 0 && earlier->verdict != by_evidence->verdict) ||
                    (deciding->priority < 0 && earlier->priority != by_evidence->assessment.priority)))
        return xasprintf("%s; earlier, by %s: %.*s", deciding->reason, earlier->author, 3 * REASON_LENGTH_MAX,
                         earlier->reason);
    return xstrdup(deciding->reason);
}

static int run_decide(Errand *errand) {
    _cleanup_(judgement_done) Judgement by_evidence = {0}, current = {0};
    _cleanup_(subject_done) Subject subject = {0};
    Deciding *deciding = (Deciding *)errand;
    Request *request = errand->request;
    const Knowledge *knowledge;
    const Cve *cve;
    int r;

    r = advisor_knowledge(request->api->advisor, &knowledge, &request->error);
    if (r >= 0)
        r = knowledge_find(knowledge, request->parameter, &cve, &request->error);
    if (r >= 0)
        r = advisor_read_subject(deciding->digest.hex, &subject, &request->error);
    if (r < 0)
        return r;

    by_evidence = judge_by_evidence(cve, &subject);
    current = judge(cve, &subject);
    deciding->decision = new0(Decision);
    *deciding->decision = (Decision){
        .id = decision_id(cve, &subject, &by_evidence),
        .cve = xstrdup(cve->id),
        .basis = by_evidence.verdict,
        .verdict = deciding->verdict < 0 ? current.verdict : (Verdict)deciding->verdict,
        .priority = deciding->priority < 0 ? current.assessment.priority : (Priority)deciding->priority,
        .reason = text_disarm(join_reasons(deciding, &current, &by_evidence)),
        .author = text_disarm(xstrdup(isempty(deciding->author) ? request->caller.name : deciding->author)),
        .token = xstrdup(request->caller.name),
        .time_usec = now_realtime(),
    };
    return 0;
}

static int finish_decide(Errand *errand) {
    Decision *decision = ((Deciding *)errand)->decision;
    Fleet *fleet = errand->request->api->fleet;
    Decision *old = map_get(&fleet->decisions, decision->id);

    fleet_add(fleet, RECORD_DECISION, decision);
    record_free(RECORD_DECISION, old);
    return show_cve(errand->request);
}

static int decide(Request *request) {
    static const Field fields[] = {
        {"verdict", FIELD_CHOICE, offsetof(Deciding, verdict), .choices = verdict_names},
        {"priority", FIELD_CHOICE, offsetof(Deciding, priority), .choices = priority_names},
        {"reason", FIELD_TEXT, offsetof(Deciding, reason), .required = true, .max = REASON_LENGTH_MAX},
        {"author", FIELD_TEXT, offsetof(Deciding, author), .max = AUTHOR_LENGTH_MAX},
        {"kernel", FIELD_TEXT, offsetof(Deciding, kernel)},
        {0},
    };
    Deciding deciding = {{request, run_decide, .finish = finish_decide}, .verdict = -1, .priority = -1};
    const Channel *stable = map_get(&request->api->fleet->channels, DEFAULT_CHANNEL);
    Kernel *kernel;
    int r;

    r = request_read_body(request, fields, &deciding);
    if (r < 0)
        return r;
    if (deciding.verdict < 0 && deciding.priority < 0)
        return error_set(&request->error, -EINVAL, "a decision needs a verdict, a priority or both");
    if (deciding.verdict == VERDICT_REJECTED)
        return document_error(&request->body, "verdict", &request->error, "cannot be rejected: only the CNA withdraws");
    if (deciding.reason[strspn(deciding.reason, " \t\r\n")] == '\0')
        return document_error(&request->body, "reason", &request->error, "must say why");
    if (!deciding.kernel && (!stable || isempty(stable->kernel)))
        return error_set(&request->error, -EBUSY,
                         "a decision is made on a kernel's evidence, and channel stable has none");

    r = kernel_find(request->api->fleet, deciding.kernel ?: stable->kernel, &kernel, &request->error);
    if (r < 0)
        return r;

    STRING_COPY(deciding.digest.hex, kernel->digest);
    return request_ask_advisor(xmemdup(&deciding, sizeof(deciding)));
}

static int withdraw_decisions(Request *request) {
    _cleanup_vector_ Vector decisions = map_values(&request->api->fleet->decisions);

    VECTOR_FOREACH(Decision, decision, &decisions)
        if (strcasecmp(decision->cve, request->parameter) == 0)
            fleet_delete(request->api->fleet, RECORD_DECISION, decision);
    return show_cve(request);
}

const Route cve_routes[] = {
    {"POST", "/v1/cves", FOR_OPERATORS, add_cve},
    {"GET", "/v1/cves/*", FOR_VIEWERS, show_cve, .is_bulk = true},
    {"DELETE", "/v1/cves/*", FOR_OPERATORS, remove_cve},
    {"POST", "/v1/cves/*/decisions", FOR_OPERATORS, decide},
    {"DELETE", "/v1/cves/*/decisions", FOR_OPERATORS, withdraw_decisions},
    {0},
};
