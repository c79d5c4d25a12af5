#include "kernel-builds/autopilot/channel.h"

#include <errno.h>

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/client/api-request.h"

int channel_find_version(const ApiClient *api, const char *channel, KernelVersion *ret, Error *error) {
    _cleanup_json_ json_t *channels = NULL, *kernel = NULL;
    _cleanup_free_ char *path = NULL;
    const json_t *newest = NULL;
    KernelVersion version = {0};
    int r;

    r = api_request(api, "GET", "/v1/channels", NULL, &channels, error);
    if (r < 0)
        return r;

    JSON_FOREACH(listed, json_at(channels, "channels"))
        if (streq(json_text_at(listed, "name"), channel))
            newest = json_at(listed, json_is_null(json_at(listed, "target")) ? "kernel" : "target");
    if (!newest)
        return error_set(error, -ENOENT, "there is no channel %s", channel);

    if (!json_is_null(newest)) {
        path = route("/v1/kernels/", json_text_at(newest, "digest"), NULL);
        r = api_request(api, "GET", path, NULL, &kernel, error);
        if (r < 0)
            return r;

        kernel_version_parse(json_text_at(kernel, "source_version"), &version);
    }

    *ret = version;
    return 0;
}

static int list_rollouts(const ApiClient *api, const char *channel, json_t **ret, Error *error) {
    _cleanup_free_ char *path = route("/v1/rollouts?channel=", channel, NULL);

    return api_request(api, "GET", path, NULL, ret, error);
}

static bool failed_in(const json_t *kernel, const json_t *rollout) {
    if (!streq(json_text_at(rollout, "to.digest"), json_text_at(kernel, "digest")))
        return false;
    return !json_is_null(json_at(kernel, "failed_in_rollout")) || !json_is_null(json_at(rollout, "rollback_cause"));
}

int channel_find_failed_rollout(const ApiClient *api, const char *channel, KernelVersion version, uint64_t *ret_id,
                                Error *error) {
    _cleanup_json_ json_t *kernels = NULL, *rollouts = NULL;
    uint64_t id = 0;
    int r;

    r = api_request(api, "GET", "/v1/kernels", NULL, &kernels, error);
    if (r < 0)
        return r;

    r = list_rollouts(api, channel, &rollouts, error);
    if (r < 0)
        return r;

    JSON_FOREACH(kernel, json_at(kernels, "kernels")) {
        if (!streq(json_text_at(kernel, "source_version"), FORMAT_VERSION(version)))
            continue;

        JSON_FOREACH(rollout, json_at(rollouts, "rollouts"))
            if (failed_in(kernel, rollout))
                id = json_count_at(rollout, "id");
    }

    *ret_id = id;
    return 0;
}

int channel_find_rollouts(const ApiClient *api, const char *channel, const char *digest, json_t **ret_latest,
                          json_t **ret_to_kernel, Error *error) {
    _cleanup_json_ json_t *reply = NULL;
    json_t *latest = NULL, *to_kernel = NULL;
    int r;

    r = list_rollouts(api, channel, &reply, error);
    if (r < 0)
        return r;

    JSON_FOREACH(rollout, json_at(reply, "rollouts")) {
        latest = rollout;
        if (streq(json_text_at(rollout, "to.digest"), digest))
            to_kernel = rollout;
    }

    *ret_latest = json_incref(latest);
    *ret_to_kernel = json_incref(to_kernel);
    return 0;
}
