/* refit rollout. */
#include "cli/remote.h"
#include "common/digest.h"
#include "common/progress.h"
#include "common/text.h"

#define POLL_USEC (200 * USEC_PER_MSEC)

/* A rollout outlives a restart of the coordinator, and so does watching it. */
#define COORDINATOR_PATIENCE_USEC USEC_PER_MINUTE

static char *rollout_path(const Invocation *invocation, const char *suffix) {
    return route("/v1/rollouts/", operand(invocation, 0) ?: "latest", suffix);
}

static int conclude(Invocation *invocation, const json_t *rollout) {
    const char *state = json_text_at(rollout, "state");
    uint64_t id = json_count_at(rollout, "id"), moved = json_count_at(rollout, "moved");

    if (streq(state, "done"))
        return print_outcome(invocation->json, rollout,
                             "Rollout %" PRIu64 " is done after %s: %" PRIu64 " %s Linux %s.", id,
                             FORMAT_DURATION(json_time_at(rollout, "ended") - json_time_at(rollout, "started")), moved,
                             plural(moved, "sandbox runs", "sandboxes run"), json_text_at(rollout, "to.release"));

    if (invocation->json)
        print_json(rollout);
    return error_set(invocation->error, -ECANCELED,
                     "rollout %" PRIu64 " is %s, with %" PRIu64 " of %" PRIu64 " moved: %s", id, state, moved,
                     json_count_at(rollout, "total"), json_text_at(rollout, "detail"));
}

/* Takes `first`. */
static int watch(Invocation *invocation, json_t *first) {
    _cleanup_json_ json_t *rollout = first;
    _cleanup_free_ char *path = xasprintf("/v1/rollouts/%" PRIu64, json_count_at(rollout, "id"));
    _cleanup_(progress_done) Progress progress = {0};
    usec_t heard = now_monotonic();

    while (json_is_null(json_at(rollout, "ended"))) {
        uint64_t moved = json_count_at(rollout, "moved"), total = json_count_at(rollout, "total");
        json_t *newer;
        int r;

        progress_show(&progress, moved, total, "%" PRIu64 "/%" PRIu64 ", wave %" PRIu64 " of %" PRIu64 ": %s", moved,
                      total, json_count_at(rollout, "wave"), json_count_at(rollout, "wave_count"),
                      json_text_at(rollout, "detail"));
        sleep_usec(POLL_USEC);

        r = remote_call(invocation, "GET", path, NULL, &newer);
        if (r == -ENOTCONN && now_monotonic() - heard < COORDINATOR_PATIENCE_USEC)
            continue;
        if (r < 0)
            return r;

        json_decref(TAKE_VALUE(rollout, newer));
        heard = now_monotonic();
    }

    progress_done(&progress);
    return conclude(invocation, rollout);
}

static int run_start(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"channel", "channel"},
        {"waves", "waves"},
        {"soak", "soak_seconds", AS_SECONDS},
        {"drain", "drain_seconds", AS_SECONDS},
        {0},
    };
    _cleanup_json_ json_t *rollout = NULL;
    int r;

    r = remote_post(invocation, "/v1/rollouts", "kernel", operand(invocation, 0), keys, &rollout);
    if (r < 0)
        return r;
    if (flag(invocation, "watch") || !json_is_null(json_at(rollout, "ended")))
        return watch(invocation, TAKE_PTR(rollout));

    return print_outcome(invocation->json, rollout,
                         "Started rollout %" PRIu64 " of Linux %s on channel %s. Follow it with `refit rollout watch`.",
                         json_count_at(rollout, "id"), json_text_at(rollout, "to.release"),
                         json_text_at(rollout, "channel"));
}

static int run_watch(Invocation *invocation) {
    _cleanup_free_ char *path = rollout_path(invocation, NULL);
    json_t *rollout;
    int r = remote_call(invocation, "GET", path, NULL, &rollout);

    return r < 0 ? r : watch(invocation, rollout);
}

static int run_status(Invocation *invocation) {
    static const Column columns[] = {
        {"Rollout", "id"},
        {"Channel", "channel"},
        {"From", "from.release"},
        {"To", "to.release"},
        {"Kernel", "to.digest"},
        {"State", "state"},
        {"Detail", "detail"},
        {"Waves", "waves"},
        {"Wave", "wave"},
        {"Moved", "moved"},
        {"Of", "total"},
        {"Started by", "author"},
        {"Started", "started", SHOW_TIME},
        {"Ended", "ended", SHOW_TIME},
        {0},
    };
    _cleanup_free_ char *path = rollout_path(invocation, NULL);

    return remote_show(invocation, path, columns);
}

static int run_abort(Invocation *invocation) {
    _cleanup_free_ char *path = rollout_path(invocation, "/abort");
    _cleanup_json_ json_t *rollout = NULL;
    int r = remote_call(invocation, "POST", path, NULL, &rollout);

    return r < 0 ? r
                 : print_outcome(invocation->json, rollout,
                                 "Aborted rollout %" PRIu64
                                 ". Sandboxes that have moved, or are moving, stay on Linux %s.",
                                 json_count_at(rollout, "id"), json_text_at(rollout, "to.release"));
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

static const Option start_options[] = {
    {"channel", "NAME", "The channel to move (default: stable)"},
    {"waves", "LIST", "How many have moved after each wave (default: 1,10%,50%,100%)"},
    {"soak", "TIME", "How long to wait between waves (default: 1m)"},
    {"drain", "TIME", "How long a sandbox's commands get to finish (default: 5m)"},
    {"watch", NULL, "Follow it to its end"},
    {0},
};

const Command rollout_commands[] = {
    {"rollout start", "KERNEL", 1, 1, "Move a channel's sandboxes to a kernel, in waves",
     "refit rollout start 6.1.176 --watch", start_options, run_start},
    {"rollout status", "[ID]", 0, 1, "Show a rollout, and what it waits for", "refit rollout status", NULL, run_status},
    {"rollout watch", "[ID]", 0, 1, "Follow a rollout; exit 0 only if it gets done", "refit rollout watch", NULL,
     run_watch},
    {"rollout abort", "[ID]", 0, 1, "Move no more sandboxes", "refit rollout abort 3", NULL, run_abort},
    {"rollout list", NULL, 0, 0, "List the rollouts", "refit rollout list", NULL, run_list},
    {0},
};
