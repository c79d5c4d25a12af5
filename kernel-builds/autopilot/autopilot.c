#include "kernel-builds/autopilot/autopilot.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "kernel-builds/autopilot/channel.h"
#include "kernel-builds/builder/build.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/client/api-request.h"

/* False if the coordinator did not get it. */
static bool raise_alarm(const Autopilot *autopilot, const char *kind, const char *detail) {
    _cleanup_free_ char *subject = xasprintf(
        "branch %s on channel %s", FORMAT_VERSION(autopilot->settings.branch.version), autopilot->settings.channel);
    _cleanup_json_ json_t *body =
        JSON_OBJECT({"kind", json_text(kind)}, {"subject", json_text(subject)}, {"detail", json_text(detail)});

    return api_send(autopilot->api, "POST", "/v1/alarms", body, NULL, &(Error){0}) >= 0;
}

static void check_end_of_life(Autopilot *autopilot) {
    _cleanup_free_ char *text = NULL;
    AutopilotState *state = &autopilot->state;

    if (!autopilot->head.has_ended) {
        state->has_reported_end = false;
        return;
    }

    text = xasprintf("Linux %s has reached its end of life and gets no more fixes; move to a newer branch",
                     FORMAT_VERSION(autopilot->settings.branch.version));
    log_warning("%s", text);
    if (!state->has_reported_end)
        state->has_reported_end = raise_alarm(autopilot, "end-of-life", text);
}

/* Fails unless the coordinator gets the alarm, so that a release is never skipped silently. */
static int report_skipped_release(const Autopilot *autopilot, uint64_t rollout, Error *error) {
    _cleanup_free_ char *text =
        xasprintf("Linux %s is skipped, because a build of it failed on channel %s in rollout %" PRIu64
                  "; build and roll out a better one, or wait for the next release",
                  autopilot->head.name, autopilot->settings.channel, rollout);

    if (!raise_alarm(autopilot, "autopilot-failed", text))
        return error_set(error, -EIO, "%s", text);

    log_warning("%s", text);
    return 0;
}

/* Makes the branch's newest release the one to work on, if it is newer than the last. So a mirror that falls back to an
 * older release changes nothing. A new Debian revision of the same version counts as newer. */
static int select_release(Autopilot *autopilot, Error *error) {
    const char *channel = autopilot->settings.channel;
    const BranchHead *head = &autopilot->head;
    AutopilotState *state = &autopilot->state;
    KernelVersion current, last = {0};
    bool is_revision, channel_has_it;
    uint64_t failed_rollout = 0;
    int order, r;

    if (kernel_version_parse_release(state->release, &last) == 0 && kernel_version_same_branch(last, head->version) &&
        branch_head_compare(head, last, state->release) <= 0)
        return 0;

    r = channel_find_version(autopilot->api, channel, &current, error);
    if (r < 0)
        return r;

    /* The channel's version does not tell revisions apart, so only a later version shows that it has a new revision. */
    is_revision = kernel_version_compare(last, head->version) == 0;
    order = kernel_version_compare(current, head->version);
    channel_has_it = is_revision ? order > 0 : order >= 0;

    if (!channel_has_it && !is_revision) {
        r = channel_find_failed_rollout(autopilot->api, channel, head->version, &failed_rollout, error);
        if (r < 0)
            return r;
    }

    if (failed_rollout > 0) {
        r = report_skipped_release(autopilot, failed_rollout, error);
        if (r < 0)
            return r;
    }

    STRING_COPY(state->release, head->name);
    state->kernel = (Digest){0};
    state->failed_inputs = (Digest){0};
    state->is_done = channel_has_it || failed_rollout > 0;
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

static int build(Autopilot *autopilot, const Series *series, BuildResult *ret, Error *error) {
    const AutopilotSettings *settings = &autopilot->settings;
    _cleanup_free_ char *output = path_join(settings->state, "latest.bundle"), *package = NULL;
    _cleanup_(secret_key_wipe) SecretKey key = {0};
    BuildRequest request = {
        .source = {.version = autopilot->state.release,
                   .mirror = settings->mirror,
                   .keyring = settings->keyring,
                   .keys_url = settings->keys_url},
        .series = series,
        .profile = (KernelProfile)settings->profile,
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

    r = secret_key_read(settings->key, &key, error);
    if (r < 0)
        return r;

    if (settings->branch.uses_apt) {
        r = branch_download_package(&settings->branch, &autopilot->head, &package, error);
        if (r < 0)
            return r;

        request.source.path = package;
    }

    /* A conflict or a compiler error would come again with the same inputs. A failed download may not. */
    r = build_kernel(&request, ret, error);
    if (r == -EINVAL || r == -EPROTO)
        autopilot->state.failed_inputs = hash_inputs(autopilot, series);
    return r;
}

static int build_and_upload(Autopilot *autopilot, const Series *series, BuildResult *result, Error *error) {
    _cleanup_free_ char *path = route("/v1/kernels?channel=", autopilot->settings.channel, NULL);
    int r;

    r = build(autopilot, series, result, error);
    if (r < 0)
        return r;

    return api_call(autopilot->api, (HttpCall){.method = "POST", .url = path, .upload_path = result->path}, NULL,
                    error);
}

static int publish(Autopilot *autopilot, Error *error) {
    _cleanup_(series_done) Series series = {.drops_merged = true};
    _cleanup_(build_result_done) BuildResult result = {0};
    AutopilotState *state = &autopilot->state;
    int r;

    if (autopilot->settings.series) {
        r = series_add_list(&series, autopilot->settings.series, error);
        if (r < 0)
            return r;
    }

    if (streq(hash_inputs(autopilot, &series).hex, state->failed_inputs.hex))
        return error_set(error, -ECANCELED, "%s", state->build_failure.message);

    log_info("Linux %s is new", state->release);
    r = build_and_upload(autopilot, &series, &result, error);
    if (r < 0) {
        r = error_prefix(error, -EIO, "Linux %s is held up", state->release);
        state->build_failure = *error;
        return r;
    }

    JSON_FOREACH(name, json_at(result.bundle->manifest.json, "merged_patches"))
        log_info("Linux %s has %s already, so that can leave the series", state->release, json_string_value(name));
    log_info("Published Linux %s (" DIGEST_SHORT ")", result.bundle->manifest.release, result.bundle->digest.hex);

    state->kernel = result.bundle->digest;
    return autopilot_state_save(state, error);
}

/* The most urgent response that the rules give for the CVEs in `closed`. That is no list if the coordinator has no
 * verdicts, which is no reason to hold a release back. */
static Response apply_rules(const AutopilotSettings *settings, const json_t *closed) {
    Response response = RESPONSE_PUBLISH;

    if (!json_is_array(closed))
        return RESPONSE_NORMAL;
    if (json_array_size(closed) == 0)
        return settings->response_to_none;

    JSON_FOREACH(cve, closed) {
        int priority = MAX(name_lookup(priority_names, json_text_at(cve, "priority")), PRIORITY_ROUTINE);

        response = MAX(response, settings->responses[priority]);
    }

    return response;
}

static int choose_response(const Autopilot *autopilot, const json_t *plan, Response *ret, Error *error) {
    _cleanup_free_ char *path = route("/v1/kernels/", autopilot->state.kernel.hex, "/triage?summary=true");
    Response response = apply_rules(&autopilot->settings, json_at(plan, "closes"));
    _cleanup_json_ json_t *report = NULL;
    int r;

    /* With no CNA records, or stale ones, a kernel may close CVEs that its plan does not list. */
    if (response == RESPONSE_PUBLISH) {
        r = api_request(autopilot->api, "GET", path, NULL, &report, error);
        if (r < 0)
            return r;

        if (json_at(report, "unknown_priorities.routine"))
            response = RESPONSE_NORMAL;
    }

    *ret = response;
    return 0;
}

static int start_rollout(Autopilot *autopilot, json_t *body, const json_t *plan, const json_t *latest,
                         Response response, Error *error) {
    const char *state = json_text_at(latest, "state"), *release = autopilot->state.release;
    int r;

    if (streq(state, "paused") || streq(state, "rolling-back"))
        return error_set(error, -EBUSY, "Linux %s is published, and waits because rollout %" PRIu64 " is %s", release,
                         json_count_at(latest, "id"), state);

    JSON_FOREACH(warning, json_at(plan, "warnings"))
        log_warning("%s", text_or(json_string_value(warning), ""));

    json_object_set_new(body, "emergency", json_boolean(response == RESPONSE_EMERGENCY));
    r = api_request(autopilot->api, "POST", "/v1/rollouts", body, &autopilot->rollout, error);
    if (r < 0)
        return error_prefix(error, r, "Linux %s is published, and cannot be rolled out", release);

    log_info("Started %srollout %" PRIu64 ", which closes %zu known CVEs and opens %zu",
             response == RESPONSE_EMERGENCY ? "emergency " : "", json_count_at(autopilot->rollout, "id"),
             json_array_size(json_at(plan, "closes")), json_array_size(json_at(plan, "opens")));
    autopilot->outcome = ROUND_STARTED_ROLLOUT;
    return 0;
}

/* Only a normal rollout that is still under way can be replaced, by an emergency one. */
static bool can_be_hurried(const json_t *rollout) {
    return json_time_at(rollout, "ended") == 0 && !json_is_true(json_at(rollout, "emergency")) &&
           json_is_null(json_at(rollout, "rollback_cause"));
}

/* The rules are applied again each round until the rollout has ended, because CVEs are published after their fixes. */
static int roll_out(Autopilot *autopilot, Error *error) {
    _cleanup_json_ json_t *body = json_deep_copy(autopilot->rollout_terms), *plan = NULL, *latest = NULL, *ours = NULL;
    AutopilotState *state = &autopilot->state;
    Response response;
    int r;

    r = channel_find_rollouts(autopilot->api, autopilot->settings.channel, state->kernel.hex, &latest, &ours, error);
    if (r < 0)
        return r;

    if (ours && !can_be_hurried(ours)) {
        state->is_done = true;
        return 0;
    }

    json_object_set_new(body, "kernel", json_text(state->kernel.hex));
    r = api_request(autopilot->api, "POST", "/v1/rollout-plans", body, &plan, error);
    if (r < 0)
        return r;

    if (streq(json_text_at(plan, "terms.from.digest"), state->kernel.hex)) {
        state->is_done = true;
        return 0;
    }

    r = choose_response(autopilot, plan, &response, error);
    if (r < 0)
        return r;

    if (ours && response != RESPONSE_EMERGENCY)
        return 0;

    if (response == RESPONSE_PUBLISH) {
        autopilot->outcome = ROUND_PUBLISHED;
        return 0;
    }

    return start_rollout(autopilot, body, plan, latest, response, error);
}

static int follow_branch(Autopilot *autopilot, Error *error) {
    const AutopilotState *state = &autopilot->state;
    int r;

    r = branch_find_head(&autopilot->settings.branch, &autopilot->head, error);
    if (r < 0)
        return error_prefix(error, -EIO, "cannot look for a release");

    check_end_of_life(autopilot);
    if (isempty(autopilot->head.name))
        return 0;

    r = select_release(autopilot, error);
    if (r < 0)
        return r;

    if (state->is_done || !streq(state->release, autopilot->head.name))
        return 0;

    if (isempty(state->kernel.hex)) {
        r = publish(autopilot, error);
        if (r < 0)
            return r;
    }

    return roll_out(autopilot, error);
}

/* The one that the file names, unless the channel has followed to a later one. With none named it is the channel's, and
 * for a new fleet the newest long-term one. */
static int choose_branch(Autopilot *autopilot, Error *error) {
    AutopilotSettings *settings = &autopilot->settings;
    KernelVersion current;
    int r;

    if (kernel_version_is_set(settings->named_branch) && !settings->follows_long_term)
        return 0;

    r = channel_find_version(autopilot->api, settings->channel, &current, error);
    if (r < 0)
        return r;

    current.stable = current.candidate = 0;
    settings->branch.version =
        kernel_version_compare(current, settings->named_branch) > 0 ? current : settings->named_branch;
    if (kernel_version_is_set(settings->branch.version))
        return 0;

    return branch_find_long_term(&settings->branch, &settings->branch.version, error);
}

static void next_branch_done(Autopilot *next) {
    autopilot_state_done(&next->state);
}

/* It has a state of its own. So while the next branch fails to build or to roll out, this one still gets its fixes. */
static int try_next_branch(Autopilot *autopilot, Error *error) {
    _cleanup_free_ char *folder = path_join(autopilot->settings.state, "next-branch");
    _cleanup_(next_branch_done) Autopilot next = {.api = autopilot->api,
                                                  .settings = autopilot->settings,
                                                  .state.lock_fd = -1,
                                                  .rollout_terms = autopilot->rollout_terms};
    int result, r;

    r = branch_find_long_term(&autopilot->settings.branch, &next.settings.branch.version, error);
    if (r < 0)
        return r;

    if (kernel_version_compare(next.settings.branch.version, autopilot->settings.branch.version) <= 0)
        return 0;

    r = autopilot_state_open(folder, &next.state, error);
    if (r < 0)
        return r;

    if (TAKE_VALUE(autopilot->is_retrying, false))
        autopilot_retry(&next);

    /* A new branch is too large a change to skip the soak for. */
    ARRAY_FOREACH(response, next.settings.responses, ELEMENTSOF(next.settings.responses))
        *response = MIN(*response, RESPONSE_NORMAL);
    next.settings.response_to_none = MIN(next.settings.response_to_none, RESPONSE_NORMAL);

    result = follow_branch(&next, error);
    if (next.outcome != ROUND_NOTHING_NEW) {
        autopilot->outcome = next.outcome;
        autopilot->rollout = next.rollout;
        autopilot->kernel = next.state.kernel;
        STRING_COPY(autopilot->release, next.state.release);
    }

    r = autopilot_state_save(&next.state, error);
    if (r < 0)
        return r;

    return result;
}

static int follow_branches(Autopilot *autopilot, Error *error) {
    int r;

    r = choose_branch(autopilot, error);
    if (r < 0)
        return error_prefix(error, -EIO, "cannot choose a branch");

    r = follow_branch(autopilot, error);
    autopilot->kernel = autopilot->state.kernel;
    STRING_COPY(autopilot->release, autopilot->state.release);
    if (r < 0) {
        Error later = {0};

        if (autopilot->settings.follows_long_term && try_next_branch(autopilot, &later) < 0)
            log_warning("%s", later.message);
        return r;
    }

    if (!autopilot->settings.follows_long_term || autopilot->outcome == ROUND_STARTED_ROLLOUT ||
        (!autopilot->state.is_done && autopilot->outcome == ROUND_NOTHING_NEW && !isempty(autopilot->head.name)))
        return 0;
    return try_next_branch(autopilot, error);
}

/* `failure` is "" after a round that went well. */
static void report_failure_once(Autopilot *autopilot, const char *failure) {
    AutopilotState *state = &autopilot->state;

    if (!streq(failure, state->failure.message)) {
        STRING_COPY(state->failure.message, failure);
        state->has_reported_failure = false;
    }

    if (!isempty(failure) && !state->has_reported_failure)
        state->has_reported_failure = raise_alarm(autopilot, "autopilot-failed", failure);
}

int autopilot_run_round(Autopilot *autopilot, Error *error) {
    int result, r;

    json_decref(TAKE_PTR(autopilot->rollout));
    autopilot->outcome = ROUND_NOTHING_NEW;

    result = follow_branches(autopilot, error);
    report_failure_once(autopilot, result < 0 ? text_disarm(error->message) : "");

    r = autopilot_state_save(&autopilot->state, error);
    if (r < 0)
        return r;

    return result;
}

void autopilot_retry(Autopilot *autopilot) {
    AutopilotState *state = &autopilot->state;

    autopilot->is_retrying = true;
    state->failed_inputs = (Digest){0};

    /* A release that is done and has no kernel was skipped. Forget it, so that the next round decides again. */
    if (state->is_done && isempty(state->kernel.hex))
        STRING_COPY(state->release, "");
}

void autopilot_done(Autopilot *autopilot) {
    autopilot_settings_done(&autopilot->settings);
    autopilot_state_done(&autopilot->state);
    json_decref(autopilot->rollout_terms);
    json_decref(autopilot->rollout);
}
