/* refit autopilot: takes each new release on a branch to the fleet.
 *
 * Every step of a round can be repeated, and whether a rollout was started is asked of the coordinator. So it may be
 * killed at any moment, or lose its logbook, and still start none twice. */
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "cli/autopilot/logbook.h"
#include "cli/autopilot/settings.h"
#include "cli/remote.h"
#include "cli/rollout.h"
#include "kernel-builds/builder/build.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

typedef struct Autopilot {
    Invocation *invocation;
    Error *error;
    AutopilotSettings settings;
    Logbook logbook;

    /* Of this round. */
    BranchHead head;
    json_t *rollout;
    const char *outcome;
} Autopilot;

static void autopilot_done(Autopilot *autopilot) {
    autopilot_settings_done(&autopilot->settings);
    logbook_done(&autopilot->logbook);
    json_decref(autopilot->rollout);
}

/* False if the coordinator did not get it. */
static bool raise_alarm(Autopilot *autopilot, const char *kind, const char *detail) {
    _cleanup_free_ char *subject = xasprintf(
        "branch %s on channel %s", FORMAT_VERSION(autopilot->settings.branch.version), autopilot->settings.channel);
    _cleanup_json_ json_t *body =
        JSON_OBJECT({"kind", json_text(kind)}, {"subject", json_text(subject)}, {"detail", json_text(detail)});

    return api_send(&autopilot->invocation->api, "POST", "/v1/alarms", body, NULL, &(Error){0}) >= 0;
}

static void check_end_of_life(Autopilot *autopilot) {
    _cleanup_free_ char *text =
        xasprintf("Linux %s has reached its end of life and gets no more fixes; move to a newer branch",
                  FORMAT_VERSION(autopilot->settings.branch.version));
    Logbook *logbook = &autopilot->logbook;

    if (autopilot->head.has_ended)
        log_warning("%s", text);
    logbook->has_reported_end =
        autopilot->head.has_ended && (logbook->has_reported_end || raise_alarm(autopilot, "end-of-life", text));
}

/* The upstream release behind what the channel has, or is moving to. Unset if it has no kernel. */
static int find_channel_version(Autopilot *autopilot, KernelVersion *ret) {
    _cleanup_json_ json_t *channels = NULL, *kernel = NULL;
    _cleanup_free_ char *path = NULL;
    const json_t *ours = NULL;
    int r;

    r = remote_call(autopilot->invocation, "GET", "/v1/channels", NULL, &channels);
    if (r < 0)
        return r;

    JSON_FOREACH(channel, json_at(channels, "channels"))
        if (streq(json_text_at(channel, "name"), autopilot->settings.channel))
            ours = json_at(channel, json_is_null(json_at(channel, "target")) ? "kernel" : "target");
    if (!ours)
        return error_set(autopilot->error, -ENOENT, "there is no channel %s", autopilot->settings.channel);
    if (json_is_null(ours))
        return 0;

    path = route("/v1/kernels/", json_text_at(ours, "digest"), NULL);
    r = remote_call(autopilot->invocation, "GET", path, NULL, &kernel);
    kernel_version_parse(json_text_at(kernel, "source_version"), ret);
    return r;
}

static int list_rollouts(Autopilot *autopilot, json_t **ret) {
    _cleanup_free_ char *path = xstrdup("/v1/rollouts");

    route_add_query(&path, "channel", autopilot->settings.channel);
    return remote_call(autopilot->invocation, "GET", path, NULL, ret);
}

static bool failed_in(const json_t *kernel, const json_t *rollout) {
    if (!streq(json_text_at(rollout, "to.digest"), json_text_at(kernel, "digest")))
        return false;
    return !json_is_null(json_at(kernel, "failed_in_rollout")) || !json_is_null(json_at(rollout, "rollback_cause"));
}

/* The rollout in which this channel tried a build of the release that turned out bad, or 0. It goes by the source,
 * because after a lost logbook another series would make another kernel of it. */
static int find_failed_rollout(Autopilot *autopilot, uint64_t *ret_id) {
    _cleanup_json_ json_t *kernels = NULL, *rollouts = NULL;
    uint64_t id = 0;
    int r;

    r = remote_call(autopilot->invocation, "GET", "/v1/kernels", NULL, &kernels);
    if (r < 0)
        return r;

    r = list_rollouts(autopilot, &rollouts);
    if (r < 0)
        return r;

    JSON_FOREACH(kernel, json_at(kernels, "kernels"))
        if (streq(json_text_at(kernel, "source_version"), FORMAT_VERSION(autopilot->head.version)))
            JSON_FOREACH(rollout, json_at(rollouts, "rollouts"))
                if (failed_in(kernel, rollout))
                    id = json_count_at(rollout, "id");

    *ret_id = id;
    return 0;
}

/* The release is left alone only once the coordinator has the alarm that says so. */
static int report_skipped_release(Autopilot *autopilot, uint64_t rollout) {
    _cleanup_free_ char *text =
        xasprintf("Linux %s is skipped, because a build of it failed on channel %s in rollout %" PRIu64
                  "; build and roll out a better one, or wait for the next release",
                  autopilot->head.name, autopilot->settings.channel, rollout);

    if (!raise_alarm(autopilot, "autopilot-failed", text))
        return error_set(autopilot->error, -EIO, "%s", text);

    log_warning("%s", text);
    return 0;
}

/* A mirror that falls back to an older release changes nothing. A new Debian revision of the same one is new. */
static int take_up_head(Autopilot *autopilot) {
    const BranchHead *head = &autopilot->head;
    Logbook *logbook = &autopilot->logbook;
    KernelVersion current = {0}, last = {0};
    bool is_revision, channel_has_it;
    uint64_t failed_rollout = 0;
    int r;

    if (kernel_version_parse_release(logbook->release, &last) == 0 && kernel_version_same_branch(last, head->version) &&
        (kernel_version_compare(head->version, last) ?: strverscmp(head->name, logbook->release)) <= 0)
        return 0;

    is_revision = kernel_version_compare(last, head->version) == 0;
    r = find_channel_version(autopilot, &current);
    if (r < 0)
        return r;

    channel_has_it = kernel_version_compare(current, head->version) >= is_revision;
    if (!channel_has_it && !is_revision) {
        r = find_failed_rollout(autopilot, &failed_rollout);
        if (r < 0)
            return r;
    }
    if (failed_rollout > 0) {
        r = report_skipped_release(autopilot, failed_rollout);
        if (r < 0)
            return r;
    }

    STRING_COPY(logbook->release, head->name);
    logbook->kernel = logbook->failed_inputs = (Digest){0};
    logbook->is_done = channel_has_it || failed_rollout > 0;
    return 0;
}

static Digest hash_inputs(const Autopilot *autopilot, const Series *series) {
    const AutopilotSettings *settings = &autopilot->settings;
    Hasher hasher = hasher_start();

    ARRAY_FOREACH(patch, series->patches, series->count)
        hasher_add_text(&hasher, digest_of(patch->contents.data, patch->contents.size).hex);
    VECTOR_FOREACH(const char, option, &settings->disabled)
        hasher_add_text(&hasher, option);
    VECTOR_FOREACH(const char, path, &settings->fragments) {
        Digest digest = {0};

        digest_of_file(path, &digest, NULL);
        hasher_add_text(&hasher, digest.hex);
    }
    return hasher_finish(&hasher);
}

static int build(Autopilot *autopilot, const Series *series, BuildResult *ret) {
    const AutopilotSettings *settings = &autopilot->settings;
    _cleanup_free_ char *output = path_join(settings->state, "latest.bundle"), *package = NULL;
    _cleanup_(secret_key_wipe) SecretKey key = {0};
    BuildRequest request = {
        .source = {.version = autopilot->logbook.release,
                   .mirror = settings->mirror,
                   .keyring = settings->keyring,
                   .keys_url = settings->keys_url},
        .series = series,
        .fragment_paths = &settings->fragments,
        .disabled = &settings->disabled,
        .fixes = &(Vector){0},
        .key = &key,
        .cache = settings->cache,
        .output = output,
        .jobs = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
        .keep_tree = settings->keeps_tree,
    };
    int r;

    r = secret_key_read(settings->key, &key, autopilot->error);
    if (r >= 0 && settings->branch.uses_apt)
        r = branch_download_package(&settings->branch, &autopilot->head, &package, autopilot->error);
    if (r < 0)
        return r;

    request.source.path = package;
    r = build_kernel(&request, ret, autopilot->error);

    /* A conflict or a compiler's error would only come again. A download may do better. */
    if (r == -EINVAL || r == -EPROTO)
        autopilot->logbook.failed_inputs = hash_inputs(autopilot, series);
    return r;
}

static int publish(Autopilot *autopilot) {
    _cleanup_(series_done) Series series = {.drops_merged = true};
    _cleanup_(build_result_done) BuildResult result = {0};
    _cleanup_free_ char *path = xstrdup("/v1/kernels");
    Logbook *logbook = &autopilot->logbook;
    int r;

    r = autopilot->settings.series ? series_add_list(&series, autopilot->settings.series, autopilot->error) : 0;
    if (r < 0)
        return r;
    if (streq(hash_inputs(autopilot, &series).hex, logbook->failed_inputs.hex))
        return error_set(autopilot->error, -ECANCELED, "%s", logbook->build_failure.message);

    log_info("Linux %s is new", logbook->release);
    route_add_query(&path, "channel", autopilot->settings.channel);
    r = build(autopilot, &series, &result) ?: remote_upload(autopilot->invocation, "POST", path, result.path, NULL);
    if (r < 0) {
        r = error_prefix(autopilot->error, -EIO, "Linux %s is held up", logbook->release);
        logbook->build_failure = *autopilot->error;
        return r;
    }

    JSON_FOREACH(name, json_at(result.bundle->manifest.json, "merged_patches"))
        log_info("Linux %s has %s already, so that can leave the series", logbook->release, json_string_value(name));
    log_info("Published Linux %s (" DIGEST_SHORT ")", result.bundle->manifest.release, result.bundle->digest.hex);
    logbook->kernel = result.bundle->digest;
    return logbook_save(logbook, autopilot->error);
}

/* The channel's latest rollout, and its latest of the kernel. Either may stay NULL. */
static int find_rollouts(Autopilot *autopilot, json_t **ret_latest, json_t **ret_ours) {
    _cleanup_json_ json_t *reply = NULL;
    int r = list_rollouts(autopilot, &reply);

    JSON_FOREACH(rollout, json_at(reply, "rollouts")) {
        json_decref(TAKE_VALUE(*ret_latest, json_incref(rollout)));
        if (streq(json_text_at(rollout, "to.digest"), autopilot->logbook.kernel.hex))
            json_decref(TAKE_VALUE(*ret_ours, json_incref(rollout)));
    }
    return r;
}

/* Verdicts that are missing are no reason to keep a release back. */
static Response choose_response(const AutopilotSettings *settings, const json_t *closed) {
    Response response = !json_is_array(closed)        ? RESPONSE_NORMAL
                        : json_array_size(closed) > 0 ? RESPONSE_PUBLISH
                                                      : settings->response_to_none;

    JSON_FOREACH(cve, closed)
        response =
            MAX(response, settings->responses[MAX(name_lookup(priority_names, json_text_at(cve, "priority")), 0)]);
    return response;
}

/* With no CNA records, or stale ones, a kernel may close CVEs that its plan does not list. */
static int check_advisories(Autopilot *autopilot, bool *ret_are_current) {
    _cleanup_free_ char *path = route("/v1/kernels/", autopilot->logbook.kernel.hex, "/triage");
    _cleanup_json_ json_t *report = NULL;
    int r;

    route_add_query(&path, "summary", "true");
    r = remote_call(autopilot->invocation, "GET", path, NULL, &report);
    if (r < 0)
        return r;

    *ret_are_current = !json_at(report, "unknown_priorities.routine");
    return 0;
}

static int start_rollout(Autopilot *autopilot, json_t *body, const json_t *plan, const json_t *latest,
                         Response response) {
    const char *state = json_text_at(latest, "state"), *release = autopilot->logbook.release;
    int r;

    if (streq(state, "paused") || streq(state, "rolling-back"))
        return error_set(autopilot->error, -EBUSY, "Linux %s is published, and waits because rollout %" PRIu64 " is %s",
                         release, json_count_at(latest, "id"), state);

    print_warnings(plan);
    json_object_set_new(body, "emergency", json_boolean(response == RESPONSE_EMERGENCY));
    r = remote_call(autopilot->invocation, "POST", "/v1/rollouts", body, &autopilot->rollout);
    if (r < 0)
        return error_prefix(autopilot->error, r, "Linux %s is published, and cannot be rolled out", release);

    log_info("Started %srollout %" PRIu64 ", which closes %zu known CVEs and opens %zu",
             response == RESPONSE_EMERGENCY ? "emergency " : "", json_count_at(autopilot->rollout, "id"),
             json_array_size(json_at(plan, "closes")), json_array_size(json_at(plan, "opens")));
    autopilot->outcome = "rollout";
    return 0;
}

/* A kernel is weighed again each round until its rollout has ended, because CVEs are published after their fixes. */
static int roll_out(Autopilot *autopilot) {
    _cleanup_json_ json_t *body = json_deep_copy(autopilot->settings.terms), *plan = NULL, *latest = NULL, *ours = NULL;
    Logbook *logbook = &autopilot->logbook;
    Response response;
    int r;

    r = find_rollouts(autopilot, &latest, &ours);
    logbook->is_done = ours && (json_time_at(ours, "ended") > 0 || json_is_true(json_at(ours, "emergency")) ||
                                !json_is_null(json_at(ours, "rollback_cause")));
    if (r < 0 || logbook->is_done)
        return r;

    json_object_set_new(body, "kernel", json_text(logbook->kernel.hex));
    r = remote_call(autopilot->invocation, "POST", "/v1/rollout-plans", body, &plan);
    if (r < 0)
        return r;

    logbook->is_done = streq(json_text_at(plan, "terms.from.digest"), logbook->kernel.hex);
    response = choose_response(&autopilot->settings, json_at(plan, "closes"));
    if (!logbook->is_done && response == RESPONSE_PUBLISH) {
        bool are_current;

        r = check_advisories(autopilot, &are_current);
        if (r < 0)
            return r;
        if (!are_current)
            response = RESPONSE_NORMAL;
    }

    if (!logbook->is_done && response > (ours ? RESPONSE_NORMAL : RESPONSE_PUBLISH))
        return start_rollout(autopilot, body, plan, latest, response);

    autopilot->outcome = logbook->is_done || ours ? autopilot->outcome : "published";
    return 0;
}

static int fly(Autopilot *autopilot) {
    const Logbook *logbook = &autopilot->logbook;
    int r;

    r = branch_find_head(&autopilot->settings.branch, &autopilot->head, autopilot->error);
    if (r < 0)
        return error_prefix(autopilot->error, -EIO, "cannot look for a release");

    check_end_of_life(autopilot);
    if (isempty(autopilot->head.name))
        return 0;

    r = take_up_head(autopilot);
    if (r < 0 || logbook->is_done || !streq(logbook->release, autopilot->head.name))
        return r;

    r = isempty(logbook->kernel.hex) ? publish(autopilot) : 0;
    return r < 0 ? r : roll_out(autopilot);
}

/* Each failure raises one alarm, however many rounds it lasts. */
static int run_round(Autopilot *autopilot) {
    Logbook *logbook = &autopilot->logbook;
    const char *failure;
    int r;

    json_decref(TAKE_PTR(autopilot->rollout));
    autopilot->outcome = "nothing-new";
    r = fly(autopilot);

    failure = r < 0 ? text_disarm(autopilot->error->message) : "";
    if (!streq(failure, logbook->failure.message)) {
        STRING_COPY(logbook->failure.message, failure);
        logbook->has_reported_failure = false;
    }
    if (r < 0 && !logbook->has_reported_failure)
        logbook->has_reported_failure = raise_alarm(autopilot, "autopilot-failed", failure);
    return logbook_save(logbook, autopilot->error) ?: r;
}

static int run_once(Autopilot *autopilot) {
    _cleanup_json_ json_t *result = NULL;
    Invocation *invocation = autopilot->invocation;
    const Logbook *logbook = &autopilot->logbook;
    int r = run_round(autopilot);

    if (r >= 0 && autopilot->rollout && !invocation->json)
        return rollout_watch(invocation, json_incref(autopilot->rollout), "done");
    if (r < 0)
        return r;

    result = JSON_OBJECT({"outcome", json_text(autopilot->outcome)}, {"release", json_text(logbook->release)},
                         {"kernel", json_text(logbook->kernel.hex)},
                         {"rollout", json_incref(json_at(autopilot->rollout, "id")) ?: json_null()},
                         {"end_of_life", json_boolean(autopilot->head.has_ended)});
    return print_outcome(invocation->json, result, "%s",
                         streq(autopilot->outcome, "published") ? "It is published, and the rules call for no rollout."
                                                                : "There is nothing new.");
}

static int run_autopilot(Invocation *invocation) {
    _cleanup_(autopilot_done) Autopilot autopilot = {invocation, invocation->error, .logbook.lock_fd = -1};
    _cleanup_(secret_key_wipe) SecretKey key = {0};
    Error *error = invocation->error;
    int r;

    r = autopilot_settings_read(option(invocation, "config") ?: AUTOPILOT_CONFIG_PATH, &autopilot.settings, error);
    if (r >= 0)
        r = secret_key_read(autopilot.settings.key, &key, error) ?: remote_connect(invocation);
    if (r >= 0)
        r = logbook_open(autopilot.settings.state, &autopilot.logbook, error);
    if (r < 0)
        return r;

    secret_key_wipe(&key);
    if (flag(invocation, "retry"))
        autopilot.logbook.failed_inputs = (Digest){0};

    /* With no kernel of its own, the release was skipped. That is decided again. */
    if (flag(invocation, "retry") && autopilot.logbook.is_done && isempty(autopilot.logbook.kernel.hex))
        STRING_COPY(autopilot.logbook.release, "");
    if (flag(invocation, "once"))
        return run_once(&autopilot);

    log_as_daemon();
    sd_notify(false, "READY=1");
    for (;;) {
        if (run_round(&autopilot) < 0)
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
    {"autopilot", NULL, 0, 0, "Build, sign, publish and roll out each new release of a kernel branch",
     "refit autopilot --config autopilot.yaml", options, run_autopilot},
    {0},
};
