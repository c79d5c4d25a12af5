/* Rollouts that have begun. */
#include "coordinator/rollout/rollouts.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/describe.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"

static json_t *describe_listed(const Request *request, const void *record) {
    return describe_rollout(request->api->fleet, record);
}

static int list_rollouts(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};
    bool is_newest_first = false;
    int r = request_query_flag(request, "newest_first", &is_newest_first);

    VECTOR_FOREACH(const Rollout, rollout, &request->api->fleet->rollouts)
        keyed_list_add(&list, xasprintf(KEY_NUMBER, is_newest_first ? ~rollout->id : rollout->id), rollout);
    return r < 0 ? r : request_reply_list(request, "rollouts", &list.records, describe_listed);
}

static int steer(Request *request, int (*change)(Fleet *, const Caller *, Rollout *, Error *)) {
    Rollout *rollout;
    int r;

    r = rollout_find(request->api->fleet, request->parameter, &rollout, &request->error);
    if (r < 0)
        return r;

    r = change(request->api->fleet, &request->caller, rollout, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_rollout(request->api->fleet, rollout));
}

static int show(Request *request) {
    Rollout *rollout;
    int r;

    r = rollout_find(request->api->fleet, request->parameter, &rollout, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_rollout(request->api->fleet, rollout));
}

static int pause_rollout(Request *request) {
    return steer(request, rollout_pause);
}

static int resume(Request *request) {
    return steer(request, rollout_resume);
}

static int abort_rollout(Request *request) {
    return steer(request, rollout_abort);
}

static int roll_back(Request *request) {
    return steer(request, rollout_roll_back);
}

const Route rollout_routes[] = {
    {"GET", "/v1/rollouts", MAY_READ_FLEET, list_rollouts, QUERY(PAGING, "newest_first", "state", "channel"),
     .is_gauge = true, .is_bulk = true},
    {"GET", "/v1/rollouts/*", MAY_READ_FLEET, show},
    {"POST", "/v1/rollouts/*/pause", MAY_OPERATE, pause_rollout},
    {"POST", "/v1/rollouts/*/resume", MAY_OPERATE, resume},
    {"POST", "/v1/rollouts/*/abort", MAY_OPERATE, abort_rollout},
    {"POST", "/v1/rollouts/*/rollback", MAY_OPERATE, roll_back},
    {0},
};
