/* refit triage: on a coordinator's feeds and kernels, or on files with no server. */
#include "cli/remote.h"
#include "cli/triage-export.h"
#include "cli/triage-local.h"
#include "cli/triage-text.h"
#include "kernel-builds/triage/by-option.h"
#include "lib/base/text.h"

static const char *const filters[] = {"verdict", "priority", "remedy"};

static char *join_values(const Invocation *invocation, const char *name) {
    _cleanup_vector_ Vector values = arguments_values(&invocation->arguments, name);

    return values.count > 0 ? strings_join(&values, ",") : NULL;
}

static int triage_locally(Invocation *invocation, ReportRequest request, json_t **ret) {
    _cleanup_(local_triage_done) LocalTriage triage = {
        .needs_closed_records = request.listing == LIST_ALL || request.since_usec > 0 || request.verdicts != 0,
        .needs_options = flag(invocation, "by-option"),
    };
    int r;

    r = local_triage_run(invocation, &triage);
    if (r < 0)
        return r;

    if (triage.needs_options) {
        r = rank_options(&triage.knowledge, &triage.judgements, &triage.subject, &request.options, invocation->error);
        if (r < 0)
            return r;
    }

    request.against = flag(invocation, "against") ? &triage.against : NULL;
    *ret = triage_report(&triage.knowledge, &triage.judgements, &request);
    return 0;
}

static int triage_on_coordinator(Invocation *invocation, const ReportRequest *request, json_t **ret) {
    const char *node = option(invocation, "node");
    _cleanup_free_ char *path = node ? route("/v1/nodes/", node, "/triage") : NULL;
    int r;

    r = refuse_local_options(invocation);
    if (r < 0)
        return r;

    if (!node) {
        r = remote_kernel_route(invocation, operand(invocation, 0), "/triage", &path);
        if (r < 0)
            return r;
    }

    ARRAY_FOREACH(name, filters, ELEMENTSOF(filters)) {
        _cleanup_free_ char *values = join_values(invocation, *name);

        route_add_query(&path, *name, values);
    }
    route_add_query(&path, "all", request->listing == LIST_ALL ? "true" : NULL);
    route_add_query(&path, "summary", request->listing == LIST_NONE ? "true" : NULL);
    route_add_query(&path, "since", request->since_usec > 0 ? FORMAT_TIME(request->since_usec) : NULL);
    route_add_query(&path, "against", option(invocation, "against"));
    route_add_query(&path, "by_option", flag(invocation, "by-option") ? "true" : NULL);
    return remote_call(invocation, "GET", path, NULL, ret);
}

static int read_filters(const Invocation *invocation, ReportRequest *request) {
    _cleanup_free_ char *verdicts = join_values(invocation, "verdict"),
                        *priorities = join_values(invocation, "priority");
    _cleanup_free_ char *remedies = join_values(invocation, "remedy");

    return report_read_filters(verdicts, priorities, remedies, request, invocation->error);
}

static int read_request(const Invocation *invocation, ReportRequest *request, int *ret_fail_on) {
    bool exports = flag(invocation, "csv") || flag(invocation, "openvex");
    const char *since = option(invocation, "since"), *fail_on = option(invocation, "fail-on");
    Error *error = invocation->error;

    if (flag(invocation, "csv") + flag(invocation, "openvex") + flag(invocation, "summary") > 1)
        return error_set(error, -EINVAL, "give only one of --csv, --openvex and --summary");
    if (flag(invocation, "csv") && invocation->json)
        return error_set(error, -EINVAL, "give either --csv or --json");
    if (exports && (flag(invocation, "against") || flag(invocation, "by-option")))
        return error_set(error, -EINVAL, "--against and --by-option cannot be exported; use --json");
    if (flag(invocation, "node") &&
        (operand(invocation, 0) || flag(invocation, "feed") || flag(invocation, "against") ||
         flag(invocation, "by-option") || flag(invocation, "openvex")))
        return error_set(error, -EINVAL, "--node takes no kernel, --feed, --against, --by-option or --openvex");

    *ret_fail_on = fail_on ? name_lookup(priority_names, fail_on) : PRIORITY_COUNT;
    if (*ret_fail_on < 0)
        return error_set(error, -EINVAL, "--fail-on must be exploited, escalation or routine");

    request->now = now_realtime();
    if (since && parse_time_or_ago(since, request->now, &request->since_usec) < 0)
        return error_set(error, -EINVAL, "--since must be a date such as 2026-08-01, or a time ago such as 7d");

    if (flag(invocation, "summary"))
        request->listing = LIST_NONE;
    else if (flag(invocation, "all") || flag(invocation, "openvex"))
        request->listing = LIST_ALL;
    return read_filters(invocation, request);
}

/* 1 if a CVE of this priority or a higher one is open. An error if none was found, but some may be. */
static int check_open(const json_t *report, int lowest, Error *error) {
    for (int priority = lowest; priority < PRIORITY_COUNT; priority++)
        if (json_count_at(json_at(report, "open_by_priority"), priority_names[priority]) > 0)
            return 1;

    for (int priority = lowest; priority < PRIORITY_COUNT; priority++) {
        const char *doubt = json_text_at(json_at(report, "unknown_priorities"), priority_names[priority]);

        if (!isempty(doubt))
            return error_set(error, -ENODATA, "it cannot be known whether any %s CVE is open: %s",
                             priority_names[priority], doubt);
    }
    return 0;
}

static int run_triage(Invocation *invocation) {
    _cleanup_json_ json_t *report = NULL;
    ReportRequest request = {0};
    int fail_on, r;

    r = read_request(invocation, &request, &fail_on);
    if (r < 0)
        return r;

    if (flag(invocation, "feed"))
        r = triage_locally(invocation, request, &report);
    else
        r = triage_on_coordinator(invocation, &request, &report);
    if (r < 0)
        return r;

    if (flag(invocation, "openvex"))
        r = print_openvex(report, request.now, invocation->error);
    else if (flag(invocation, "csv"))
        print_triage_csv(report);
    else if (invocation->json)
        print_json(report);
    else
        print_triage_text(report, &request);

    /* The warnings come last, so that they are still on the screen. */
    print_warnings(report);

    if (r < 0)
        return r;

    return check_open(report, fail_on, invocation->error);
}

static const Option options[] = {
    {"all", NULL, "List every CVE, and not only the open ones"},
    {"verdict", "VERDICTS", "List only those with one of these verdicts, with commas between", .repeats = true},
    {"priority", "PRIORITIES", "List only those that are exploited, escalation or routine", .repeats = true},
    {"remedy", "REMEDIES", "List only the open ones whose remedy is update, branch or none", .repeats = true},
    {"summary", NULL, "Print only the funnel"},
    {"since", "DATE", "Only the records that are new since then; also a time ago, such as 7d"},
    {"against", "KERNEL", "Show what an upgrade between the two kernels closes and opens"},
    {"by-option", NULL, "Rank config options by the open CVEs that turning each off would dismiss"},
    {"fail-on", "PRIORITY",
     "Exit with 1 if a CVE of this priority or a higher one is open, or if that cannot be known"},
    {"csv", NULL, "Print the list as CSV"},
    {"openvex", NULL, "Print every verdict as an OpenVEX document"},
    {"node", "NAME", "Judge this node's own kernel, by its version alone"},
    LOCAL_TRIAGE_OPTIONS,
    {0},
};

const Command triage_commands[] = {
    {
        .name = "triage",
        .operands = "[KERNEL]",
        .operands_max = 1,
        .summary = "Show which CVEs are open on a kernel",
        .example = "refit triage --feed ./vulns --bundle linux.bundle",
        .options = options,
        .run = run_triage,
    },
    {0},
};
