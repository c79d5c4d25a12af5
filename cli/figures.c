#include "cli/figures.h"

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
    static const char *const passed[] = {"clock", "channel", "selector", "priority", "rollout"};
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
        vector_push(&feeds, xasprintf("%s " DIGEST_SHORT, json_text_at(feed, "name"), json_text_at(feed, "revision")));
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
