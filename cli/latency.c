/* refit latency. */
#include "cli/figures.h"
#include "cli/remote.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#define IDS_SHOWN 2
#define OPEN_SHOWN 10

static const char *const milestones[] = {"p50", "p95", "p100"};

static char *format_date(const json_t *event) {
    if (json_time_at(event, "time") == 0)
        return xstrdup("unknown");
    return xasprintf("%s%.10s", json_is_true(json_at(event, "at_latest")) ? "<=" : "", json_text_at(event, "time"));
}

static void set_text(json_t *row, const char *key, char *text) {
    json_object_set_new(row, key, json_text(text));
    free(text);
}

static char *format_after(usec_t start, usec_t time) {
    if (time == 0)
        return xstrdup("not yet");
    if (start == 0)
        return xstrdup("unknown");
    if (time < start)
        return xstrdup("ahead");
    return xasprintf("+%s", FORMAT_DURATION(time - start));
}

/* Building is counted from the clock's start, and the rest from publication, where a fleet's part begins. */
static json_t *latency_row(const json_t *cve) {
    usec_t built = json_time_at(cve, "built.time"), published = json_time_at(cve, "published.time");
    json_t *row = json_build("{ss}", "fixed_in", json_text_at(cve, "branch.version"));

    set_text(row, "start", format_date(json_at(cve, json_text_at(cve, "clock"))));
    set_text(row, "built", format_since(cve, built));
    if (published > 0)
        set_text(row, "published", format_after(built, published));

    ARRAY_FOREACH(milestone, milestones, ELEMENTSOF(milestones))
        set_text(row, *milestone,
                 format_after(published, json_time_at(json_at(json_at(cve, "coverage"), *milestone), "time")));
    set_text(row, "total", format_since(cve, json_time_at(cve, "coverage.p100.time")));
    if (json_is_true(json_at(cve, "older_than_fleet")))
        set_text(row, "note", xstrdup("older than the fleet"));
    if (json_is_object(json_at(cve, "exposed_again")))
        set_text(row, "note", xasprintf("exposed again from %.19sZ", json_text_at(cve, "exposed_again.from")));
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

static const char *start_heading(const char *clock) {
    if (streq(clock, "disclosure"))
        return "DISCLOSED";
    return streq(clock, "branch") ? "BRANCH FIX" : "UPSTREAM FIX";
}

static void print_closed(const Invocation *invocation, const json_t *reply, const json_t *cves) {
    const Column columns[] = {
        {"FIXED IN", "fixed_in"},
        {start_heading(json_text_at(reply, "clock")), "start"},
        {"BUILT", "built"},
        {"PUBLISHED", "published"},
        {"50%", "p50"},
        {"95%", "p95"},
        {"100%", "p100"},
        {"IN ALL", "total"},
        {"NOTE", "note"},
        {"CVES", "ids"},
        {0},
    };
    _cleanup_json_ json_t *rows = group_rows(cves);

    JSON_FOREACH(row, rows)
        shorten_ids(row, flag(invocation, "all"));

    putchar('\n');
    print_table(rows, columns);
    puts("\nBUILT and IN ALL count from the date, PUBLISHED from the build, and the shares from publication.\n"
         "\"<=\" marks a date that is known only at the latest. `refit coverage CVE` names each date's source.");
}

static char *format_open(const json_t *summary) {
    if (json_is_null(json_at(summary, "open")))
        return xstrdup("unknown");
    return xasprintf("%s%" PRIu64,
                     json_is_true(json_at(summary, "open_is_complete")) ? "" : ">=", json_count_at(summary, "open"));
}

static void print_groups(const json_t *reply) {
    static const struct {
        const char *key, *prefix;
    } kinds[] = {{.key = "by_priority", .prefix = ""},
                 {.key = "by_channel", .prefix = "channel "},
                 {.key = "by_label", .prefix = ""}};
    static const Column columns[] = {
        {"FOR", "name"},
        {"SAMPLE", "latency.sample"},
        {"MEDIAN", "latency.median_seconds", SHOW_SECONDS},
        {"95TH", "latency.p95_seconds", SHOW_SECONDS},
        {"WORST", "latency.worst_seconds", SHOW_SECONDS},
        {"BEFORE DISCLOSURE", "before_disclosure.percent", SHOW_PERCENT},
        {"IN DEADLINE", "within_deadline.percent", SHOW_PERCENT},
        {"OPEN", "open_text"},
        {"OLDEST", "oldest_open_seconds", SHOW_SECONDS},
        {"SANDBOX-HOURS", "exposure.sandbox_hours"},
        {0},
    };
    _cleanup_json_ json_t *rows = json_build("[O]", json_at(reply, "summary"));

    set_text(json_at(reply, "summary"), "name", xstrdup("all"));
    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds))
        JSON_FOREACH(group, json_at(reply, kind->key)) {
            set_text(group, "name", xasprintf("%s%s", kind->prefix, json_text_at(group, "name")));
            json_array_append(rows, group);
        }
    JSON_FOREACH(row, rows)
        set_text(row, "open_text", format_open(row));
    print_table(rows, columns);
}

static void print_summary(const json_t *summary) {
    static const Column stages[] = {
        {"  waiting for a backport", "backport", SHOW_SECONDS},
        {"  building", "building", SHOW_SECONDS},
        {"  waiting to start", "waiting", SHOW_SECONDS},
        {"  rolling", "rolling", SHOW_SECONDS},
        {0},
    };
    _cleanup_free_ char *published = format_at(summary, "since_published.median_seconds", SHOW_SECONDS);

    putchar('\n');
    print_line("Closed: %" PRIu64 ", of which the sample leaves out %" PRIu64
               " whose fix is older than the fleet and %" PRIu64 " with no date. Dismissed by people: %" PRIu64 ".",
               json_count_at(summary, "closed"), json_count_at(summary, "older_than_fleet"),
               json_count_at(summary, "undated"), json_count_at(summary, "dismissed"));
    if (!isempty(published))
        print_line("From publication to the last sandbox, the median of all that were closed is %s.", published);
    if (json_count_at(summary, "exposed_again") > 0)
        print_line("Exposed again by a channel that never had the fix: %" PRIu64
                   ". Each keeps the time that it first took.",
                   json_count_at(summary, "exposed_again"));
    if (json_count_at(summary, "vacated") > 0)
        print_line("Still open when the last sandbox left: %" PRIu64 ".", json_count_at(summary, "vacated"));
    if (json_count_at(summary, "at_least") > 0)
        print_line("For %" PRIu64
                   " of the sample the start is known only at the latest, so the figures are lower bounds.",
                   json_count_at(summary, "at_least"));
    if (json_is_object(json_at(summary, "mean_stage_seconds"))) {
        puts("Where the time went, on average:");
        print_record(json_at(summary, "mean_stage_seconds"), stages);
    }
}

static void print_releases(const json_t *releases) {
    static const Column columns[] = {
        {"RELEASE", "release"},
        {"KERNEL", "digest", SHOW_DIGEST},
        {"RELEASED", "released.time", SHOW_TIME},
        {"CLOSES", "closes"},
        {"SHARE", "percent", SHOW_PERCENT},
        {"50%", "coverage.p50.seconds", SHOW_SECONDS},
        {"95%", "coverage.p95.seconds", SHOW_SECONDS},
        {"100%", "coverage.p100.seconds", SHOW_SECONDS},
        {"OLDER THAN THE FLEET", "older_than_fleet"},
        {0},
    };

    if (json_array_size(releases) > 0) {
        putchar('\n');
        print_table(releases, columns);
    }
}

static void print_open(const Invocation *invocation, json_t *open) {
    static const Column columns[] = {
        {"OPEN", "id"},
        {"PRIORITY", "priority"},
        {"REMEDY", "remedy"},
        {"AGE", "age_seconds", SHOW_SECONDS},
        {"COVERED", "percent", SHOW_PERCENT},
        {"DEADLINE", "deadline", SHOW_TIME},
        {"FIXED IN", "branch.version"},
        {"TITLE", "title", SHOW_BRIEF},
        {0},
    };
    size_t count = json_array_size(open);

    while (!flag(invocation, "all") && json_array_size(open) > OPEN_SHOWN)
        json_array_remove(open, json_array_size(open) - 1);

    putchar('\n');
    print_table(open, columns);
    if (count > json_array_size(open))
        print_line("%zu more are open; --all lists them.", count - json_array_size(open));
}

static void print_exposure(const Invocation *invocation, const json_t *reply) {
    const char *priority = option(invocation, "priority");
    const json_t *summary = priority ? json_array_get(json_at(reply, "by_priority"), 0) : json_at(reply, "summary");
    uint64_t exposed = json_count_at(summary, "exposure.sandboxes"), total = json_count_at(summary, "exposure.of");
    uint64_t open = json_count_at(summary, "open"), count = json_count_at(reply, "cve_count");
    bool is_complete = json_is_true(json_at(summary, "open_is_complete"));

    if (flag(invocation, "rollout"))
        print_line("The rollout closes %" PRIu64 " known %s, and %" PRIu64 " of %" PRIu64
                   " sandboxes still lack those fixes. `refit latency` counts what else is open.",
                   count, plural(count, "CVE", "CVEs"), exposed, total);
    else if (total == 0)
        puts("No sandbox is running, so none is exposed.");
    else if (is_complete || open > 0)
        print_line("%s%" PRIu64 " of %" PRIu64 " sandboxes are exposed, to %s%" PRIu64 " open %s%s%s.",
                   is_complete ? "" : "At least ", exposed, total, is_complete ? "" : "at least ", open,
                   plural(open, "CVE", "CVEs"), priority ? " of the priority " : "", text_or(priority, ""));

    if (json_is_true(json_at(summary, "feeds_are_stale")))
        puts("More may be open: a feed is stale. See `refit feed status`.");
    else if (!json_is_true(json_at(reply, "summary.open_is_complete")))
        puts("What is open is not known: no feed has the kernel CNA's records. See `refit feed add`.");
    else if (!is_complete)
        puts("What is exploited is not known: no feed has a catalogue of that. See `refit feed add`.");
}

static void print_latency(const Invocation *invocation, const json_t *reply) {
    _cleanup_json_ json_t *open = json_array(), *closed = json_array();

    JSON_FOREACH(cve, json_at(reply, "cves")) {
        const char *state = json_text_at(cve, "state");

        if (!streq(state, "dismissed") && !streq(state, "vacated"))
            json_array_append(streq(state, "open") ? open : closed, cve);
    }

    if (!flag(invocation, "rollout")) {
        print_exposure_by_remedy(json_at(reply, "summary"));
        putchar('\n');
    }
    print_exposure(invocation, reply);
    putchar('\n');
    print_groups(reply);
    print_summary(json_at(reply, "summary"));
    if (!flag(invocation, "rollout"))
        print_releases(json_at(reply, "releases"));
    if (json_array_size(closed) > 0 && !flag(invocation, "summary"))
        print_closed(invocation, reply, closed);
    if (json_array_size(open) > 0)
        print_open(invocation, open);
    print_period_and_feeds(reply);
}

static void export_cves(const json_t *reply) {
    static const Column columns[] = {
        {"cve", "id"},
        {"priority", "priority"},
        {"state", "state"},
        {"older_than_fleet", "older_than_fleet"},
        {"clock", "clock"},
        {"upstream", "upstream.time"},
        {"upstream_at_latest", "upstream.at_latest"},
        {"branch", "branch.time"},
        {"branch_at_latest", "branch.at_latest"},
        {"fixed_in", "branch.version"},
        {"disclosure", "disclosure.time"},
        {"disclosure_at_latest", "disclosure.at_latest"},
        {"built", "built.time"},
        {"published", "published.time"},
        {"p50_seconds", "coverage.p50.seconds"},
        {"p95_seconds", "coverage.p95.seconds"},
        {"p100_seconds", "coverage.p100.seconds"},
        {"p100", "coverage.p100.time"},
        {"backport_seconds", "stage_seconds.backport"},
        {"building_seconds", "stage_seconds.building"},
        {"waiting_seconds", "stage_seconds.waiting"},
        {"rolling_seconds", "stage_seconds.rolling"},
        {"age_seconds", "age_seconds"},
        {"deadline", "deadline"},
        {"percent", "percent"},
        {"exposure_sandbox_hours", "exposure_sandbox_hours"},
        {"title", "title"},
        {"period_from", "period_from"},
        {"period_to", "period_to"},
        {"feeds", "feeds"},
        {"exposed_again_from", "exposed_again.from"},
        {"exposed_again_to", "exposed_again.to"},
        {"remedy", "remedy"},
        {0},
    };

    add_period_and_feeds(reply, json_at(reply, "cves"));
    print_csv(json_at(reply, "cves"), columns);
}

static int show_hosts(Invocation *invocation) {
    static const Column columns[] = {
        {"PART", "part"},
        {"RELEASE", "name"},
        {"STATE", "state"},
        {"RELEASED", "released", SHOW_TIME},
        {"FIRST SEEN", "first_seen", SHOW_TIME},
        {"SANDBOXES ON OLDER", "sandboxes_on_older"},
        {"LATENCY", "seconds", SHOW_SECONDS},
        {0},
    };

    if (json_object_size(invocation->arguments.options) > 1U + invocation->json)
        return error_set(invocation->error, -EINVAL, "--hosts goes with no other option but --json");
    return remote_list(invocation, "/v1/latency/hosts", "releases", columns);
}

static int run_latency(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    if (flag(invocation, "hosts"))
        return show_hosts(invocation);

    r = figures_fetch(invocation, "/v1/latency", "", &reply);
    if (r < 0)
        return r;

    if (invocation->json)
        print_json(reply);
    else if (flag(invocation, "csv"))
        export_cves(reply);
    else
        print_latency(invocation, reply);
    return 0;
}

static const Option options[] = {
    PERIOD_OPTIONS,
    {"priority", "PRIORITY", "Only the CVEs of this priority"},
    {"rollout", "ID", "Only the CVEs that this rollout closes; ID may be \"latest\""},
    {"summary", NULL, "Leave out the table of closed CVEs"},
    {"all", NULL, "Name every CVE"},
    {"hosts", NULL, "Instead, how long each host kernel and VMM took to reach every sandbox"},
    {0},
};

const Command latency_commands[] = {
    {
        .name = "latency",
        .summary = "Show how long fixes took to reach the fleet, and what is still open",
        .example = "refit latency --from 90d",
        .options = options,
        .run = run_latency,
    },
    {0},
};
