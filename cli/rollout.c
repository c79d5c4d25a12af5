/* refit rollout. */
#include "cli/rollout.h"

#include "cli/remote.h"
#include "kernel-builds/triage/advisory.h"
#include "lib/base/digest.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"

#define POLL_USEC (200 * USEC_PER_MSEC)

/* A rollout outlives a restart of the coordinator, and so does watching it. */
#define COORDINATOR_TIMEOUT_USEC USEC_PER_MINUTE

#define CVES_SHOWN 10

static char *rollout_path(const Invocation *invocation, const char *suffix) {
    return route("/v1/rollouts/", text_or(operand(invocation, 0), "latest"), suffix);
}

static int report_end(Invocation *invocation, const json_t *rollout, const char *wanted) {
    const char *state = json_text_at(rollout, "state"), *detail = json_text_at(rollout, "detail");
    const char *cause = json_text_at(rollout, "rollback_cause");
    uint64_t id = json_count_at(rollout, "id"), moved = json_count_at(rollout, "moved");
    bool is_back = streq(state, "rolled-back");

    if (streq(state, wanted) && !isempty(detail))
        log_warning("%s", detail);
    if (streq(state, wanted))
        return print_outcome(invocation->json, rollout,
                             "Rollout %" PRIu64 " is %s after %s: %" PRIu64 " %s Linux %s%s.", id,
                             is_back ? "rolled back" : state,
                             FORMAT_DURATION(json_time_at(rollout, "ended") - json_time_at(rollout, "started")), moved,
                             plural(moved, "sandbox runs", "sandboxes run"),
                             json_text_at(rollout, is_back ? "from.release" : "to.release"),
                             json_is_true(json_at(rollout, "vmm")) && !is_back ? " on the newest VMM" : "");

    if (invocation->json)
        print_json(rollout);
    if (is_back)
        return error_set(invocation->error, -ECANCELED, "rollout %" PRIu64 " was rolled back to Linux %s: %s%s%s", id,
                         json_text_at(rollout, "from.release"), cause, isempty(detail) ? "" : "; ", detail);
    return error_set(invocation->error, -ECANCELED,
                     "rollout %" PRIu64 " is %s, with %" PRIu64 " of %" PRIu64 " moved: %s", id, state, moved,
                     json_count_at(rollout, "total"), detail);
}

static void show_progress(Progress *progress, const json_t *rollout) {
    uint64_t moved = json_count_at(rollout, "moved"), total = json_count_at(rollout, "total");
    _cleanup_free_ char *wave =
        xasprintf("wave %" PRIu64 " of %" PRIu64, json_count_at(rollout, "wave"), json_count_at(rollout, "wave_count"));

    progress_show(progress, moved, total, "%" PRIu64 "/%" PRIu64 ", %s: %s", moved, total,
                  json_is_null(json_at(rollout, "rollback_cause")) ? wave : "rolling back",
                  json_text_at(rollout, "detail"));
}

int rollout_watch(Invocation *invocation, json_t *first, const char *wanted) {
    _cleanup_json_ json_t *rollout = first;
    _cleanup_free_ char *path = xasprintf("/v1/rollouts/%" PRIu64, json_count_at(rollout, "id"));
    _cleanup_(progress_done) Progress progress = {0};
    usec_t last_reply = now_monotonic();

    while (json_is_null(json_at(rollout, "ended"))) {
        int r;

        show_progress(&progress, rollout);
        sleep_usec(POLL_USEC);

        r = remote_refresh(invocation, path, &rollout);
        if (r == -ENOTCONN && now_monotonic() - last_reply < COORDINATOR_TIMEOUT_USEC)
            continue;
        if (r < 0)
            return r;

        last_reply = now_monotonic();
    }

    progress_done(&progress);
    return report_end(invocation, rollout, wanted);
}

/* Autopilot's configuration may give any of these but the first few, which decide about one rollout. */
#define KEYS_FOR_ONE_ROLLOUT 6

static const BodyKey keys[] = {
    {"channel", "channel"},
    {"vmm", "vmm", AS_FLAG},
    {"no-rollback", "auto_rollback", AS_NEGATION},
    {"emergency", "emergency", AS_FLAG},
    {"cold", "cold", AS_FLAG},
    {"allow-reopen", "allow_reopen", AS_FLAG},
    {"retry", "retry", AS_FLAG},
    {"waves", "waves"},
    {"soak", "soak_seconds", AS_SECONDS},
    {"drain", "drain_seconds", AS_SECONDS},
    {"health-timeout", "health_timeout_seconds", AS_SECONDS},
    {"max-unavailable", "max_unavailable"},
    {"max-per-node", "max_per_node", AS_COUNT},
    {"group-by", "group_label"},
    {"max-per-group", "max_per_group", AS_COUNT},
    {"max-failures", "max_failures"},
    {"window", "windows", AS_LIST},
    {0},
};

/* NULL unless it is a text or a list of them. Waves may be written either way. */
static json_t *list_values(const BodyKey *key, json_t *value) {
    _cleanup_vector_ Vector texts = {0};
    _cleanup_free_ char *joined = NULL;

    JSON_FOREACH(item, value)
        vector_push(&texts, text_or(json_string_value(item), ""));
    if (!json_is_array(value))
        return json_is_string(value) ? json_build("[O]", value) : NULL;

    joined = strings_join(&texts, ",");
    return key->conversion == AS_LIST ? json_texts(&texts) : json_build("[s]", joined);
}

int rollout_read_terms(json_t *given, json_t *body, Error *error) {
    _cleanup_json_ json_t *options = json_object();
    const char *name;
    json_t *value;

    json_object_foreach(given, name, value) {
        _cleanup_free_ char *wanted = xstrdup(name);
        const BodyKey *key = keys + KEYS_FOR_ONE_ROLLOUT;

        for (char *underscore; (underscore = strchr(wanted, '_'));)
            *underscore = '-';
        while (key->option && !streq(key->option, wanted) && !streq(key->key, name))
            key++;
        if (!key->option || json_object_set_new(options, key->option, list_values(key, value)) < 0)
            return error_set(error, -EINVAL,
                             "cannot take \"%.64s\"; it takes the terms of `refit rollout start`, such as soak: 5m",
                             name);
    }

    if (remote_fill_body(&(Invocation){.arguments.options = options, .error = error}, keys, body) < 0)
        return error_prefix(error, -EINVAL, "has a bad term");
    return 0;
}

static int post_terms(Invocation *invocation, const char *path, json_t **ret) {
    if (!operand(invocation, 0) && !flag(invocation, "vmm"))
        return error_set(invocation->error, -EINVAL, "name a kernel, or give --vmm; see `refit kernel list`");
    return remote_post(invocation, path, "kernel", operand(invocation, 0), keys, ret);
}

static int run_start(Invocation *invocation) {
    _cleanup_json_ json_t *rollout = NULL;
    int r;

    r = post_terms(invocation, "/v1/rollouts", &rollout);
    if (r < 0)
        return r;

    if (flag(invocation, "watch") || !json_is_null(json_at(rollout, "ended")))
        return rollout_watch(invocation, TAKE_PTR(rollout), "done");

    return print_outcome(invocation->json, rollout,
                         "Started rollout %" PRIu64 " of %s%s on channel %s. Follow it with `refit rollout watch`.",
                         json_count_at(rollout, "id"), operand(invocation, 0) ? "Linux " : "the newest VMM",
                         operand(invocation, 0) ? json_text_at(rollout, "to.release") : "",
                         json_text_at(rollout, "channel"));
}

static void print_cves(const char *verb, const json_t *cves) {
    static const Column columns[] = {{"CVE", "id"}, {"PRIORITY", "priority"}, {"TITLE", "title", SHOW_BRIEF}, {0}};
    _cleanup_json_ json_t *shown = json_array();
    size_t counts[PRIORITY_COUNT] = {0}, count = json_array_size(cves);

    for (size_t i = PRIORITY_COUNT; i-- > 0;)
        JSON_FOREACH(cve, cves) {
            if (!streq(json_text_at(cve, "priority"), priority_names[i]))
                continue;

            counts[i]++;
            if (json_array_size(shown) < CVES_SHOWN)
                json_array_append(shown, cve);
        }

    putchar('\n');
    if (count == 0) {
        print_line("It %s no CVE that the feeds know.", verb);
        return;
    }

    print_line("It %s %zu %s: %zu known to be exploited, %zu escalation, %zu routine.%s", verb, count,
               plural(count, "CVE", "CVEs"), counts[PRIORITY_EXPLOITED], counts[PRIORITY_ESCALATION],
               counts[PRIORITY_ROUTINE], count > CVES_SHOWN ? " --json lists them all." : "");
    print_table(shown, columns);
}

static void print_plan(const json_t *plan) {
    static const Column columns[] = {
        {"WAVE", "wave"},
        {"SANDBOXES", "sandboxes"},
        {"BUSY", "busy"},
        {"NODES", "nodes"},
        {"STARTS", "starts", SHOW_TIME},
        {"ENDS", "ends", SHOW_TIME},
        {0},
    };

    print_line("On channel %s, %" PRIu64 " of %" PRIu64 " sandboxes would move to Linux %s%s.",
               json_text_at(plan, "terms.channel"), json_count_at(plan, "to_move"), json_count_at(plan, "total"),
               json_text_at(plan, "terms.to.release"),
               json_is_true(json_at(plan, "terms.vmm")) ? " on the newest VMM" : "");
    if (json_count_at(plan, "to_move") > 0) {
        putchar('\n');
        print_table(json_at(plan, "waves"), columns);
        putchar('\n');
        print_line("Expected time: %s, at %s a move (%s). If every drain runs to its deadline: %s.",
                   FORMAT_DURATION(json_seconds_at(plan, "expected_seconds")),
                   FORMAT_DURATION(json_seconds_at(plan, "move_seconds")),
                   json_is_true(json_at(plan, "move_is_measured")) ? "as last measured" : "assumed",
                   FORMAT_DURATION(json_seconds_at(plan, "longest_seconds")));
    }
    if (json_count_at(plan, "on_silent_nodes") > 0)
        print_line("It would wait for %" PRIu64 " on silent nodes.", json_count_at(plan, "on_silent_nodes"));

    if (json_is_array(json_at(plan, "closes"))) {
        print_cves("closes", json_at(plan, "closes"));
        print_cves("opens", json_at(plan, "opens"));
    }
}

static int run_plan(Invocation *invocation) {
    _cleanup_json_ json_t *plan = NULL;
    int r;

    r = post_terms(invocation, "/v1/rollout-plans", &plan);
    if (r < 0)
        return r;

    print_result(invocation->json, plan, print_plan);
    print_warnings(plan);
    if (!json_is_null(json_at(plan, "refusal")))
        log_warning("`refit rollout start` would refuse: %s", json_text_at(plan, "refusal"));
    return 0;
}

static int run_watch(Invocation *invocation) {
    _cleanup_free_ char *path = rollout_path(invocation, NULL);
    json_t *rollout;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &rollout);
    if (r < 0)
        return r;

    return rollout_watch(invocation, rollout, "done");
}

static int run_status(Invocation *invocation) {
    static const Column columns[] = {
        {"Rollout", "id"},
        {"Channel", "channel"},
        {"From", "from.release"},
        {"To", "to.release"},
        {"Kernel", "to.digest"},
        {"For the VMM", "vmm"},
        {"State", "state"},
        {"Detail", "detail"},
        {"Rolled back for", "rollback_cause"},
        {"Waves", "waves"},
        {"Wave", "wave"},
        {"Moved", "moved"},
        {"Of", "total"},
        {"Carried", "carried"},
        {"Went cold", "went_cold"},
        {"Lost processes", "lost_processes"},
        {"Failures", "failures"},
        {"  budget", "max_failures"},
        {"  the last", "last_failure"},
        {"Windows", "windows"},
        {"Started by", "author"},
        {"Started", "started", SHOW_TIME},
        {"50% moved", "reached.p50", SHOW_TIME},
        {"95% moved", "reached.p95", SHOW_TIME},
        {"100% moved", "reached.p100", SHOW_TIME},
        {"Ended", "ended", SHOW_TIME},
        {0},
    };
    _cleanup_free_ char *path = rollout_path(invocation, NULL);

    return remote_show(invocation, path, columns);
}

static int control_rollout(Invocation *invocation, const char *suffix, const char *done, const char *then) {
    _cleanup_free_ char *path = rollout_path(invocation, suffix);
    _cleanup_json_ json_t *rollout = NULL;
    int r;

    r = remote_call(invocation, "POST", path, NULL, &rollout);
    if (r < 0)
        return r;

    if (flag(invocation, "watch"))
        return rollout_watch(invocation, TAKE_PTR(rollout), "rolled-back");
    return print_outcome(invocation->json, rollout, "%s rollout %" PRIu64 ". %s", done, json_count_at(rollout, "id"),
                         then);
}

static int run_pause(Invocation *invocation) {
    return control_rollout(invocation, "/pause", "Paused", "Moves that are under way will end.");
}

static int run_resume(Invocation *invocation) {
    return control_rollout(invocation, "/resume", "Resumed", "Follow it with `refit rollout watch`.");
}

static int run_abort(Invocation *invocation) {
    return control_rollout(invocation, "/abort", "Aborted",
                           "Sandboxes that have moved, or are draining, stay on its kernel.");
}

static int run_rollback(Invocation *invocation) {
    return control_rollout(invocation, "/rollback", "Taking back", "What it closed is open again.");
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"ROLLOUT", "id"},        {"CHANNEL", "channel"},
        {"FROM", "from.release"}, {"TO", "to.release"},
        {"STATE", "state"},       {"MOVED", "moved"},
        {"OF", "total"},          {"STARTED", "started", SHOW_TIME},
        {"DETAIL", "detail"},     {0},
    };

    return remote_list(invocation, "/v1/rollouts", "rollouts", columns);
}

/* All but the first are also for `rollout plan`. */
static const Option start_options[] = {
    {"watch", NULL, "Follow it to its end"},
    {"channel", "NAME", "The channel to move (default: stable)"},
    {"vmm", NULL, "Move those on an older VMM or refit-init than their node has now; needs no kernel"},
    {"waves", "LIST", "How many have moved after each wave (default: 1,10%,50%,100%)"},
    {"soak", "TIME", "How long to watch each wave (default: 1m)"},
    {"drain", "TIME", "How long a sandbox's commands and holds get to finish (default: 5m)"},
    {"health-timeout", "TIME", "How long a sandbox's probe gets to pass again (default: 5m)"},
    {"max-unavailable", "N|N%", "How many may be moving in the whole fleet (default: 25%)"},
    {"max-per-node", "N", "How many on one node (default: 4)"},
    {"group-by", "LABEL", "Sandboxes with the same value of this label are a group"},
    {"max-per-group", "N", "How many in one group (default: 1)"},
    {"max-failures", "N|N%", "How many of those tried may fail; a percentage allows at least one (default: 5%)"},
    {"no-rollback", NULL, "Past that, only halt"},
    {"window", "WINDOW", "Begin moves only then, as in \"Mon-Fri 22:00-04:00 Europe/Berlin\"", .repeats = true},
    {"emergency", NULL, "Ignore windows, soak for at most 10s and drain for at most 30s"},
    {"cold", NULL, "Drain each sandbox and boot it afresh, and do not carry its processes"},
    {"allow-reopen", NULL, "Go ahead even if it undoes a fix"},
    {"retry", NULL, "Go ahead even if an earlier rollout found the kernel bad"},
    {0},
};

const Command rollout_commands[] = {
    {
        .name = "rollout plan",
        .operands = "[KERNEL]",
        .operands_max = 1,
        .summary = "Show a rollout's waves, CVEs and expected time, and change nothing",
        .example = "refit rollout plan 6.1.176",
        .options = start_options + 1,
        .run = run_plan,
    },
    {
        .name = "rollout start",
        .operands = "[KERNEL]",
        .operands_max = 1,
        .summary = "Move a channel's sandboxes to a kernel, in waves",
        .example = "refit rollout start 6.1.176 --watch",
        .options = start_options,
        .run = run_start,
    },
    {
        .name = "rollout status",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Show a rollout, and what it waits for",
        .example = "refit rollout status",
        .run = run_status,
    },
    {
        .name = "rollout watch",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Follow a rollout; exit 0 only if it gets done",
        .example = "refit rollout watch",
        .run = run_watch,
    },
    {
        .name = "rollout pause",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Begin no more moves for now",
        .example = "refit rollout pause",
        .run = run_pause,
    },
    {
        .name = "rollout resume",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Go on with a paused rollout",
        .example = "refit rollout resume",
        .run = run_resume,
    },
    {
        .name = "rollout abort",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Move no more sandboxes",
        .example = "refit rollout abort 3",
        .run = run_abort,
    },
    {
        .name = "rollout rollback",
        .operands = "[ID]",
        .operands_max = 1,
        .summary = "Take a rollout's sandboxes back to the kernel before",
        .example = "refit rollout rollback --watch",
        .options = (const Option[]){{"watch", NULL, "Follow it to its end"}, {0}},
        .run = run_rollback,
    },
    {
        .name = "rollout list",
        .summary = "List the rollouts",
        .example = "refit rollout list",
        .run = run_list,
    },
    {0},
};
