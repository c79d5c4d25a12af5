/* refit coverage and refit latency. */
#include "cli/remote.h"
#include "common/map.h"
#include "common/text.h"

#define IDS_SHOWN 2

static const char *const milestones[] = {"p50", "p95", "p100"};

/* A date that is only the latest that the event can have had makes every time since then a least. */
static char *format_since(const json_t *cve, usec_t time) {
    const json_t *start = json_at(cve, json_text_at(cve, "clock"));
    usec_t started = json_time_at(start, "time");

    if (time == 0)
        return xstrdup("not yet");
    if (started == 0)
        return xstrdup("unknown");
    if (time < started)
        return xstrdup("ahead");
    return xasprintf("%s%s", json_is_true(json_at(start, "at_latest")) ? ">=" : "", FORMAT_DURATION(time - started));
}

static char *format_date(const json_t *event) {
    if (json_time_at(event, "time") == 0)
        return xstrdup("unknown");
    return xasprintf("%s%.10s", json_is_true(json_at(event, "at_latest")) ? "<=" : "", json_text_at(event, "time"));
}

static void add_step(json_t *rows, const json_t *cve, const char *name, const json_t *event, const char *missing) {
    _cleanup_free_ char *since = format_since(cve, json_time_at(event, "time"));
    _cleanup_free_ char *time =
        xasprintf("%s%.19sZ", json_is_true(json_at(event, "at_latest")) ? "<=" : "", json_text_at(event, "time"));
    bool known = json_time_at(event, "time") > 0;

    json_array_append_new(rows,
                          json_build("{ss ss ss ss ss}", "step", name, "time", known ? time : missing, "since",
                                     known && event != json_at(cve, json_text_at(cve, "clock")) ? since : "", "version",
                                     json_text_at(event, "version"), "source", json_text_at(event, "source")));
}

static void print_timeline(const json_t *cve) {
    static const Column columns[] = {{"STEP", "step"},       {"TIME", "time"},     {"AFTER", "since"},
                                     {"VERSION", "version"}, {"SOURCE", "source"}, {0}};
    _cleanup_json_ json_t *rows = json_array();

    print_line("%s  %s", json_text_at(cve, "id"), json_text_at(cve, "title"));
    if (json_count_at(cve, "total") == 0)
        puts("No sandbox is running, so there is no coverage figure.\n");
    else
        printf("%" PRIu64 " of %" PRIu64 " sandboxes are covered (%g%%).\n\n", json_count_at(cve, "covered"),
               json_count_at(cve, "total"), json_number_value(json_at(cve, "percent")));

    add_step(rows, cve, "upstream fix", json_at(cve, "upstream"), "unknown");
    add_step(rows, cve, "fix on our branch", json_at(cve, "branch"), "unknown");
    add_step(rows, cve, "disclosure", json_at(cve, "disclosure"), "unknown");
    add_step(rows, cve, "built", json_at(cve, "built"), "not yet");
    add_step(rows, cve, "published", json_at(cve, "published"), "not yet");
    add_step(rows, cve, "50% covered", json_at(cve, "coverage.p50"), "not yet");
    add_step(rows, cve, "95% covered", json_at(cve, "coverage.p95"), "not yet");
    add_step(rows, cve, "100% covered", json_at(cve, "coverage.p100"), "not yet");
    print_table(rows, columns);
}

static int fetch(Invocation *invocation, const char *prefix, const char *id, json_t **ret) {
    _cleanup_free_ char *path = route(prefix, id, NULL);
    int r;

    route_add_query(&path, "clock", option(invocation, "clock"));
    route_add_query(&path, "channel", option(invocation, "channel"));
    route_add_query(&path, "rollout", option(invocation, "rollout"));

    r = remote_call(invocation, "GET", path, NULL, ret);
    if (r >= 0)
        print_warnings(*ret);
    return r;
}

static void print_shares(const json_t *reply) {
    static const Column columns[] = {{"RELEASE", "release"},
                                     {"KERNEL", "digest", SHOW_DIGEST},
                                     {"SANDBOXES", "sandboxes"},
                                     {"SHARE", "percent", SHOW_PERCENT},
                                     {0}};
    static const Column vmm_columns[] = {{"VMM", "digest", SHOW_DIGEST},
                                         {"VERSION", "version"},
                                         {"SANDBOXES", "sandboxes"},
                                         {"SHARE", "percent", SHOW_PERCENT},
                                         {0}};

    print_table(json_at(reply, "kernels"), columns);
    putchar('\n');
    print_table(json_at(reply, "vmms"), vmm_columns);
}

static int run_coverage(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL;
    _cleanup_free_ char *id = NULL;
    int r;

    if (operand(invocation, 0))
        id = text_to_upper(xstrdup(operand(invocation, 0)));

    r = fetch(invocation, id ? "/v1/coverage/" : "/v1/coverage", id ?: "", &reply);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(reply);
    else if (id)
        print_timeline(reply);
    else if (json_count_at(reply, "total") == 0)
        puts("No sandbox is running, so there is no coverage figure.");
    else
        print_shares(reply);
    return 0;
}

static void set_text(json_t *row, const char *key, char *text) {
    json_object_set_new(row, key, json_text(text));
    free(text);
}

/* Building is counted from the clock's start, and the rest from publication, where a fleet's part begins. */
static json_t *latency_row(const json_t *cve) {
    usec_t built = json_time_at(cve, "built.time"), published = json_time_at(cve, "published.time");
    json_t *row = json_build("{ss}", "fixed_in", json_text_at(cve, "branch.version"));

    set_text(row, "start", format_date(json_at(cve, json_text_at(cve, "clock"))));
    set_text(row, "built", format_since(cve, built));
    if (published > 0)
        set_text(row, "published", xasprintf("+%s", FORMAT_DURATION(published > built ? published - built : 0)));

    ARRAY_FOREACH(milestone, milestones, ELEMENTSOF(milestones)) {
        usec_t time = json_time_at(json_at(json_at(cve, "coverage"), *milestone), "time");

        set_text(row, *milestone,
                 time == 0          ? xstrdup("not yet")
                 : time < published ? xstrdup("ahead")
                                    : xasprintf("+%s", FORMAT_DURATION(time - published)));
    }
    set_text(row, "total", format_since(cve, json_time_at(cve, "coverage.p100.time")));
    return row;
}

/* CVEs whose rows would read the same share one. */
static json_t *group_rows(const json_t *cves) {
    _cleanup_(map_done) Map groups = {0};
    _cleanup_strings_ Vector keys = {0};
    _cleanup_vector_ Vector sorted = {0};
    json_t *rows = json_array();

    JSON_FOREACH(cve, cves) {
        _cleanup_json_ json_t *row = latency_row(cve);
        char *key = json_format(row, false);

        vector_push(&keys, key);
        if (!map_get(&groups, key)) {
            json_object_set_new(row, "ids", json_array());
            map_put(&groups, key, json_incref(row));
        }
        json_array_append(json_at(map_get(&groups, key), "ids"), json_at(cve, "id"));
    }

    sorted = map_values(&groups);
    VECTOR_FOREACH(json_t, row, &sorted)
        json_array_append_new(rows, row);
    return rows;
}

static void shorten_ids(json_t *row, bool all) {
    json_t *ids = json_at(row, "ids");
    size_t count = json_array_size(ids);

    if (all || count <= IDS_SHOWN + 1)
        return;

    while (json_array_size(ids) > IDS_SHOWN)
        json_array_remove(ids, json_array_size(ids) - 1);
    json_array_append_new(ids, json_sprintf("and %zu more", count - IDS_SHOWN));
}

static void print_latency(const Invocation *invocation, const json_t *reply) {
    const char *clock = json_text_at(reply, "clock");
    const Column columns[] = {
        {"FIXED IN", "fixed_in"},
        {streq(clock, "disclosure") ? "DISCLOSED"
         : streq(clock, "branch")   ? "BRANCH FIX"
                                    : "UPSTREAM FIX",
         "start"},
        {"BUILT", "built"},
        {"PUBLISHED", "published"},
        {"50%", "p50"},
        {"95%", "p95"},
        {"100%", "p100"},
        {"IN ALL", "total"},
        {"CVES", "ids"},
        {0},
    };
    _cleanup_json_ json_t *rows = group_rows(json_at(reply, "cves"));
    size_t count = json_array_size(json_at(reply, "cves"));

    if (flag(invocation, "rollout"))
        printf("The rollout closes %zu %s.\n", count, plural(count, "CVE", "CVEs"));
    else
        printf("The fleet has been exposed to %zu %s.\n", count, plural(count, "CVE", "CVEs"));
    if (count == 0)
        return;

    JSON_FOREACH(row, rows)
        shorten_ids(row, flag(invocation, "all"));

    putchar('\n');
    print_table(rows, columns);
    puts("\nBUILT and IN ALL count from the date, PUBLISHED from the build, and the shares from publication.\n"
         "\"<=\" marks a date that is known only at the latest. `refit coverage CVE` names each date's source.");
}

static int run_latency(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = fetch(invocation, "/v1/latency", "", &reply);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(reply);
    else
        print_latency(invocation, reply);
    return 0;
}

#define SCOPE_OPTIONS                                                                                        \
    {"clock", "START", "Count from upstream (the first fix anywhere; the default), branch or disclosure"}, { \
        "channel", "NAME", "Count only this channel's sandboxes"                                             \
    }

static const Option coverage_options[] = {SCOPE_OPTIONS, {0}};

static const Option latency_options[] = {
    SCOPE_OPTIONS,
    {"rollout", "ID", "Only the CVEs that this rollout closes; ID may be \"latest\""},
    {"all", NULL, "Name every CVE"},
    {0},
};

const Command coverage_commands[] = {
    {"coverage", "[CVE]", 0, 1, "Show which kernels run, or how far one fix has got", "refit coverage CVE-2026-31431",
     coverage_options, run_coverage},
    {"latency", NULL, 0, 0, "Show how long fixes took to reach the fleet", "refit latency --rollout latest",
     latency_options, run_latency},
    {0},
};
