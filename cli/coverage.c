/* refit coverage. */
#include "cli/figures.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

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
    if (json_is_object(json_at(cve, "exposed_again")))
        print_line("From %.19sZ a channel that never had the fix exposed the fleet again.",
                   json_text_at(cve, "exposed_again.from"));

    putchar('\n');
    print_line("It is %s%s, with %g sandbox-hours of exposure.", json_text_at(cve, "state"),
               json_is_true(json_at(cve, "older_than_fleet")) ? " and its fix is older than the fleet" : "",
               json_number_value(json_at(cve, "exposure_sandbox_hours")));
    if (!isempty(json_text_at(cve, "remedy")))
        print_line("Its remedy is %s.", json_text_at(cve, "remedy"));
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

    if (json_count_at(reply, "total") == 0) {
        puts("No sandbox is running, so there is no coverage figure.");
        return;
    }

    print_table(json_at(reply, "kernels"), columns);
    putchar('\n');
    JSON_FOREACH(kernel, json_at(reply, "kernels")) {
        _cleanup_free_ char *heading = xasprintf("Known open on %s", json_text_at(kernel, "release"));

        print_remedy_counts(heading, json_at(kernel, "open_by_remedy"));
    }
    putchar('\n');
    print_table(json_at(reply, "vmms"), vmm_columns);
}

static void export_history(const json_t *reply) {
    static const Column columns[] = {{"time", "time"},           {"release", "release"}, {"kernel", "kernel"},
                                     {"sandboxes", "sandboxes"}, {"feeds", "feeds"},     {0}};
    _cleanup_json_ json_t *rows = json_array(), *seen = json_object();

    JSON_FOREACH(step, json_at(reply, "history")) {
        const char *digest;
        json_t *count;

        json_object_update(seen, json_at(step, "sandboxes"));
        json_object_foreach(seen, digest, count)
            json_array_append_new(
                rows, JSON_OBJECT({"time", json_text(json_text_at(step, "time"))},
                                  {"release", json_text(json_text_at(json_at(reply, "releases"), digest))},
                                  {"kernel", json_text(digest)},
                                  {"sandboxes", json_count(json_count_at(json_at(step, "sandboxes"), digest))}));
    }

    if (json_is_number(json_at(reply, "step_seconds")))
        log_warning("Changes are merged into steps of %s. A shorter period has finer ones.",
                    FORMAT_DURATION(json_seconds_at(reply, "step_seconds")));
    add_period_and_feeds(reply, rows);
    print_csv(rows, columns);
}

static void export_curve(const json_t *reply) {
    static const Column columns[] = {
        {"time", "time"}, {"covered", "covered"}, {"total", "total"}, {"feeds", "feeds"}, {0}};

    add_period_and_feeds(reply, json_at(reply, "curve"));
    print_csv(json_at(reply, "curve"), columns);
}

static int run_coverage(Invocation *invocation) {
    _cleanup_free_ char *id = operand(invocation, 0) ? text_to_upper(xstrdup(operand(invocation, 0))) : NULL;
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = figures_fetch(invocation, id ? "/v1/coverage/" : "/v1/coverage", text_or(id, ""), &reply);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(reply);
    else if (flag(invocation, "csv") && id)
        export_curve(reply);
    else if (flag(invocation, "csv"))
        export_history(reply);
    else if (id)
        print_timeline(reply);
    else
        print_shares(reply);

    if (!invocation->json && !flag(invocation, "csv"))
        print_period_and_feeds(reply);
    return 0;
}

const Command coverage_commands[] = {
    {
        .name = "coverage",
        .operands = "[CVE]",
        .operands_max = 1,
        .summary = "Show which kernels run, or how far one fix has got",
        .example = "refit coverage CVE-2026-31431",
        .options = (const Option[]){PERIOD_OPTIONS, {0}},
        .run = run_coverage,
    },
    {0},
};
