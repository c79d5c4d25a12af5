/* Rollouts. */
#include "coordinator/rollout/rollouts.h"

#include "coordinator/api/api.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/planner.h"

static json_t *describe_rollout(const Fleet *fleet, const Rollout *rollout) {
    Waves waves = {0};

    waves_parse(rollout->waves, &waves, NULL);
    return json_build("{so ss so so ss so so so so so so so so so so}", "id", json_count(rollout->id), "channel",
                      rollout->channel, "from", describe_kernel_briefly(fleet, rollout->from_kernel), "to",
                      describe_kernel_briefly(fleet, rollout->to_kernel), "state", rollout_state_names[rollout->state],
                      "detail", json_text(rollout->detail), "waves", json_text(rollout->waves), "wave",
                      json_count(rollout->wave + 1), "wave_count", json_count(waves.count), "moved",
                      json_count(rollout->moved), "total", json_count(rollout->total), "author",
                      json_text(rollout->author), "soak_seconds", json_seconds(rollout->soak_usec), "started",
                      json_time(rollout->started_usec), "ended", json_time(rollout->ended_usec));
}

static int list_rollouts(Request *request) {
    json_t *list = json_array();

    VECTOR_FOREACH(const Rollout, rollout, &request->api->fleet->rollouts)
        json_array_append_new(list, describe_rollout(request->api->fleet, rollout));
    return request_reply(request, 200, json_build("{so}", "rollouts", list));
}

typedef struct RolloutBody {
    RolloutRequest request;
    const char *kernel, *channel;
} RolloutBody;

static int start_rollout(Request *request) {
    static const Field fields[] = {
        {"kernel", FIELD_TEXT, offsetof(RolloutBody, kernel), .required = true},
        {"channel", FIELD_NAME, offsetof(RolloutBody, channel)},
        {"waves", FIELD_TEXT, offsetof(RolloutBody, request.waves), .max = 256},
        {"soak_seconds", FIELD_SECONDS, offsetof(RolloutBody, request.soak_usec), .max = 7 * USEC_PER_DAY},
        {"drain_seconds", FIELD_SECONDS, offsetof(RolloutBody, request.drain_usec), .max = DRAIN_USEC_MAX},
        {0},
    };
    RolloutBody body = {{.author = request->caller.name,
                         .waves = DEFAULT_WAVES,
                         .soak_usec = DEFAULT_SOAK_USEC,
                         .drain_usec = DEFAULT_DRAIN_USEC}};
    Fleet *fleet = request->api->fleet;
    Rollout *rollout;
    Kernel *kernel;
    int r;

    r = request_read_body(request, fields, &body);
    if (r >= 0)
        r = kernel_find(fleet, body.kernel, &kernel, &request->error);
    if (r >= 0)
        r = channel_find(fleet, body.channel, &body.request.channel, &request->error);
    if (r < 0)
        return r;

    body.request.kernel = kernel;
    r = rollout_start(fleet, &body.request, clock_now(), &rollout, &request->error);
    return r < 0 ? r : request_reply(request, 201, describe_rollout(fleet, rollout));
}

static int show_rollout(Request *request) {
    Rollout *rollout;
    int r = rollout_find(request->api->fleet, request->parameter, &rollout, &request->error);

    return r < 0 ? r : request_reply(request, 200, describe_rollout(request->api->fleet, rollout));
}

static int abort_rollout(Request *request) {
    Rollout *rollout;
    int r;

    r = rollout_find(request->api->fleet, request->parameter, &rollout, &request->error);
    if (r >= 0)
        r = rollout_abort(request->api->fleet, rollout, clock_now(), &request->error);
    return r < 0 ? r : request_reply(request, 200, describe_rollout(request->api->fleet, rollout));
}

const Route rollout_routes[] = {
    {"GET", "/v1/rollouts", FOR_VIEWERS, list_rollouts},
    {"POST", "/v1/rollouts", FOR_OPERATORS, start_rollout},
    {"GET", "/v1/rollouts/*", FOR_VIEWERS, show_rollout},
    {"POST", "/v1/rollouts/*/abort", FOR_OPERATORS, abort_rollout},
    {0},
};
