/* refit triage: on a coordinator's feeds and kernels, or on files with no server. */
#include "cli/remote.h"
#include "cli/triage-export.h"
#include "cli/triage-local.h"
#include "cli/triage-text.h"
#include "lib/base/text.h"

static int find_current_kernel(Invocation *invocation, char **ret) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/channels", NULL, &reply);
    if (r < 0)
        return r;

    JSON_FOREACH(channel, json_at(reply, "channels"))
        if (streq(json_text_at(channel, "name"), "stable") && json_is_object(json_at(channel, "kernel"))) {
            *ret = xstrdup(json_text_at(channel, "kernel.digest"));
            return 0;
        }
    return error_set(invocation->error, -ENOENT, "channel stable has no kernel yet; see `refit kernel publish`");
}

static int triage_on_coordinator(Invocation *invocation, const ReportRequest *request, json_t **ret) {
    static const char *const local_options[] = {"bundle", "build-dir", "version", "compiled", "tree", "kev"};
    _cleanup_free_ char *current = NULL, *path = NULL;
    const char *node = option(invocation, "node");
    int r;

    ARRAY_FOREACH(name, local_options, ELEMENTSOF(local_options))
        if (flag(invocation, *name))
            return error_set(invocation->error, -EINVAL, "--%s needs --feed", *name);

    if (!operand(invocation, 0) && !node) {
        r = find_current_kernel(invocation, &current);
        if (r < 0)
            return r;
    }

    path = node ? route("/v1/nodes/", node, "/triage")
                : route("/v1/kernels/", text_or(current, operand(invocation, 0)), "/triage");
    route_add_query(&path, "all", request->listing == LIST_ALL ? "true" : NULL);
    route_add_query(&path, "summary", request->listing == LIST_NONE ? "true" : NULL);
    route_add_query(&path, "since", request->since_usec > 0 ? FORMAT_TIME(request->since_usec) : NULL);
    route_add_query(&path, "against", option(invocation, "against"));
    route_add_query(&path, "by_option", flag(invocation, "by-option") ? "true" : NULL);
    return remote_call(invocation, "GET", path, NULL, ret);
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
    return 0;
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
        r = triage_locally(invocation, &request, &report);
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
        print_triage_text(report, request.listing);

    /* The warnings come last, so that they are still on the screen. */
    print_warnings(report);

    if (r < 0)
        return r;

    return check_open(report, fail_on, invocation->error);
}

static const Option options[] = {
    {"all", NULL, "List every CVE, and not only the open ones"},
    {"summary", NULL, "Print only the funnel"},
    {"since", "DATE", "Only the records that are new since then; also a time ago, such as 7d"},
    {"against", "KERNEL", "Show what an upgrade between the two kernels closes and opens"},
    {"by-option", NULL, "Rank config options by the open CVEs that turning each off would dismiss"},
    {"fail-on", "PRIORITY",
     "Exit with 1 if a CVE of this priority or a higher one is open, or if that cannot be known"},
    {"csv", NULL, "Print the list as CSV"},
    {"openvex", NULL, "Print every verdict as an OpenVEX document"},
    {"node", "NAME", "Judge this node's own kernel, by its version alone"},
    {"feed", "PATH|URL", "Use this feed, and no coordinator", .repeats = true},
    {"kev", "FILE", "With --feed: the KEV catalogue, or your own list of exploited CVEs", .repeats = true},
    {"bundle", "FILE", "With --feed: judge this bundle"},
    {"build-dir", "FOLDER", "With --feed: judge the kernel that was built here"},
    {"version", "VERSION", "With --feed: judge this version"},
    {"compiled", "FILE", "With --version: the files that were compiled, a path a line"},
    {"tree", "FILE", "With --version: every file of the source tree"},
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
