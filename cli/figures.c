#include "cli/figures.h"

#include "kernel-builds/triage/judgement.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"

static void add_time(const Invocation *invocation, char **path, const char *name) {
    const char *given = option(invocation, name);
    usec_t time;

    /* A date goes as it is, because the coordinator takes it for the whole day. */
    if (given && parse_time(given, &time) < 0 && parse_time_or_ago(given, now_realtime(), &time) == 0)
        route_add_query(path, name, FORMAT_TIME(time));
    else
        route_add_query(path, name, given);
}

int figures_fetch(Invocation *invocation, const char *prefix, const char *id, json_t **ret) {
    static const char *const passed[] = {"clock", "tenant", "channel", "selector", "priority", "rollout"};
    _cleanup_free_ char *path = route(prefix, id, NULL);
    int r;

    if (flag(invocation, "csv") && invocation->json)
        return error_set(invocation->error, -EINVAL, "give either --csv or --json");

    add_time(invocation, &path, "from");
    add_time(invocation, &path, "to");
    ARRAY_FOREACH(name, passed, ELEMENTSOF(passed))
        route_add_query(&path, *name, option(invocation, *name));

    r = remote_call(invocation, "GET", path, NULL, ret);
    if (r < 0)
        return r;

    print_warnings(*ret);
    return 0;
}

static char *list_revisions(const json_t *reply) {
    _cleanup_strings_ Vector feeds = {0};

    JSON_FOREACH(feed, json_at(reply, "feeds"))
        vector_push(&feeds,
                    xasprintf("%s " DIGEST_SHORT "%s%.10s", json_text_at(feed, "name"), json_text_at(feed, "revision"),
                              json_time_at(feed, "as_of") > 0 ? " of " : "", json_text_at(feed, "as_of")));
    return strings_join(&feeds, ", ");
}

void print_period_and_feeds(const json_t *reply) {
    const char *from = json_text_at(reply, json_is_null(json_at(reply, "from")) ? "fleet_began" : "from");
    _cleanup_free_ char *revisions = list_revisions(reply);

    putchar('\n');
    if (json_count_at(reply, "frozen") > 0)
        print_line("Frozen in quarantine, and counted apart: %" PRIu64 ".", json_count_at(reply, "frozen"));
    print_line("From %.19sZ to %.19sZ. Feeds: %s.", isempty(from) ? json_text_at(reply, "to") : from,
               json_text_at(reply, "to"), isempty(revisions) ? "none" : revisions);
}

void add_period_and_feeds(const json_t *reply, json_t *rows) {
    _cleanup_free_ char *revisions = list_revisions(reply);

    JSON_FOREACH(row, rows)
        json_object_update_new(row, JSON_OBJECT({"period_from", json_text(json_text_at(reply, "from"))},
                                                {"period_to", json_text(json_text_at(reply, "to"))},
                                                {"feeds", json_text(revisions)}));
}

/* If the start is known only as an upper bound, the time since then is a lower bound, and gets ">=". */
char *format_since(const json_t *cve, usec_t time) {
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

static char *format_count(const json_t *count) {
    return json_is_integer(count) ? xasprintf("%" PRIu64, (uint64_t)json_integer_value(count)) : xstrdup("unknown");
}

void print_remedy_counts(const char *heading, const json_t *by_remedy) {
    _cleanup_free_ char *update = format_count(json_at(by_remedy, "update")),
                        *branch = format_count(json_at(by_remedy, "branch")),
                        *none = format_count(json_at(by_remedy, "none"));

    print_line("%s: %s by an update, %s only on a newer branch, %s with no fix.", heading, update, branch, none);
}

void print_exposure_by_remedy(const json_t *summary) {
    static const char *const steps[REMEDY_COUNT] = {
        [REMEDY_UPDATE] = "roll out a newer release",
        [REMEDY_BRANCH] = "move to a newer branch, or carry the patch",
        [REMEDY_NONE] = "leave the code out, contain it, or wait",
    };
    static const Column columns[] = {
        {"REMEDY", "remedy"}, {"KNOWN OPEN", "open"}, {"SANDBOXES", "sandboxes"}, {"WHAT TO DO", "step"}, {0}};
    _cleanup_json_ json_t *rows = json_array();

    for (Remedy remedy = 0; remedy < REMEDY_COUNT; remedy++) {
        const json_t *figures = json_at(json_at(summary, "by_remedy"), remedy_names[remedy]);
        _cleanup_free_ char *open = format_count(json_at(figures, "open")),
                            *sandboxes = format_count(json_at(figures, "sandboxes"));

        json_array_append_new(rows,
                              JSON_OBJECT({"remedy", json_text(remedy_names[remedy])}, {"open", json_text(open)},
                                          {"sandboxes", json_text(sandboxes)}, {"step", json_text(steps[remedy])}));
    }
    print_table(rows, columns);
}
