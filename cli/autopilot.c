/* refit autopilot. */
#include <errno.h>
#include <systemd/sd-daemon.h>

#include "cli/remote.h"
#include "cli/rollout.h"
#include "kernel-builds/autopilot/autopilot.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/bundle/minisign.h"

/* The file names a rollout's terms as the options of `refit rollout start` do. */
static int read_rollout_terms(Autopilot *autopilot, Error *error) {
    const AutopilotSettings *settings = &autopilot->settings;
    int r;

    autopilot->rollout_terms = json_build("{ss}", "channel", settings->channel);
    r = rollout_read_terms(settings->rollout_options, autopilot->rollout_terms, error);
    if (r < 0)
        return document_error(&settings->document, "rollout", error, "%s", error->message);

    return 0;
}

/* A bad key is reported at the start, and not when the next release comes out. */
static int check_key(const char *path, Error *error) {
    _cleanup_(secret_key_wipe) SecretKey key = {0};

    return secret_key_read(path, &key, error);
}

static int run_once(Invocation *invocation, Autopilot *autopilot) {
    static const char *const round_outcome_names[] = {
        [ROUND_NOTHING_NEW] = "nothing-new",
        [ROUND_PUBLISHED] = "published",
        [ROUND_STARTED_ROLLOUT] = "rollout",
    };
    _cleanup_json_ json_t *result = NULL;
    int r;

    r = autopilot_run_round(autopilot, invocation->error);
    if (r < 0)
        return r;

    if (autopilot->rollout && !invocation->json)
        return rollout_watch(invocation, json_incref(autopilot->rollout), "done");

    result = JSON_OBJECT({"outcome", json_text(round_outcome_names[autopilot->outcome])},
                         {"release", json_text(autopilot->release)}, {"kernel", json_text(autopilot->kernel.hex)},
                         {"rollout", json_or_null(json_incref(json_at(autopilot->rollout, "id")))},
                         {"end_of_life", json_boolean(autopilot->head.has_ended)});
    return print_outcome(invocation->json, result, "%s",
                         autopilot->outcome == ROUND_PUBLISHED ? "It is published, and the rules call for no rollout."
                                                               : "There is nothing new.");
}

static int run_autopilot(Invocation *invocation) {
    _cleanup_(autopilot_done) Autopilot autopilot = {.api = &invocation->api, .state.lock_fd = -1};
    const char *config = text_or(option(invocation, "config"), AUTOPILOT_CONFIG_PATH);
    Error *error = invocation->error;
    int r;

    r = autopilot_settings_read(config, &autopilot.settings, error);
    if (r < 0)
        return r;

    r = read_rollout_terms(&autopilot, error);
    if (r < 0)
        return r;

    r = check_key(autopilot.settings.key, error);
    if (r < 0)
        return r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    r = autopilot_state_open(autopilot.settings.state, &autopilot.state, error);
    if (r < 0)
        return r;

    if (flag(invocation, "retry"))
        autopilot_retry(&autopilot);
    if (flag(invocation, "once"))
        return run_once(invocation, &autopilot);

    log_as_daemon();
    sd_notify(false, "READY=1");
    for (;;) {
        if (autopilot_run_round(&autopilot, error) < 0)
            log_error("%s", error->message);
        sleep_usec(autopilot.settings.interval_usec);
    }
}

static const Option options[] = {
    {"config", "FILE", "The configuration (default: " AUTOPILOT_CONFIG_PATH ")"},
    {"once", NULL, "Look once and exit; without --json, follow the rollout to its end"},
    {"retry", NULL, "Build a release that failed, though its patches and configuration are the same"},
    {0},
};

const Command autopilot_commands[] = {
    {
        .name = "autopilot",
        .summary = "Build, sign, publish and roll out each new release of a kernel branch",
        .example = "refit autopilot --config autopilot.yaml",
        .options = options,
        .run = run_autopilot,
    },
    {0},
};
