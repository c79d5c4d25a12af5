/* Rollouts that have begun. */
#include "coordinator/rollout/rollouts.h"

#include "coordinator/api/api.h"
#include "coordinator/rollout/shares.h"
#include "lib/base/text.h"

json_t *describe_rollout_terms(const Fleet *fleet, const Rollout *rollout) {
    return JSON_OBJECT(
        {"channel", json_text(rollout->channel)}, {"from", describe_kernel_briefly(fleet, rollout->from_kernel)},
        {"to", describe_kernel_briefly(fleet, rollout->to_kernel)}, {"vmm", json_boolean(rollout->is_for_vmm)},
        {"waves", json_text(rollout->waves)}, {"max_unavailable", json_text(rollout->max_unavailable)},
        {"max_per_node", json_count(rollout->max_per_node)}, {"group_label", json_text(rollout->group_label)},
        {"max_per_group", json_count(rollout->max_per_group)}, {"max_failures", json_text(rollout->max_failures)},
        {"windows", json_text(rollout->windows)}, {"emergency", json_boolean(rollout->is_emergency)},
        {"auto_rollback", json_boolean(rollout->rolls_back)}, {"soak_seconds", json_seconds(rollout->soak_usec)},
        {"drain_seconds", json_seconds(rollout->drain_usec)},
        {"health_timeout_seconds", json_seconds(rollout->health_timeout_usec)});
}

json_t *describe_rollout(const Fleet *fleet, const Rollout *rollout) {
    json_t *described = describe_rollout_terms(fleet, rollout);
    Waves waves = {0};

    waves_parse(rollout->waves, &waves, NULL);
    json_object_update_new(
        described,
        JSON_OBJECT({"id", json_count(rollout->id)},
                    {"state", json_text(rollout->is_paused ? "paused" : rollout_state_names[rollout->state])},
                    {"detail", json_text(rollout->detail)}, {"rollback_cause", json_text(rollout->cause)},
                    {"wave", json_count(MIN(rollout->wave + 1, waves.count))}, {"wave_count", json_count(waves.count)},
                    {"moved", json_count(rollout->moved)}, {"total", json_count(rollout->total)},
                    {"failures", json_count(rollout->failures)}, {"last_failure", json_text(rollout->last_failure)},
                    {"left_behind", json_count(rollout->left_behind)}, {"author", json_text(rollout->author)},
                    {"started", json_time(rollout->started_usec)}, {"ended", json_time(rollout->ended_usec)},
                    {"reached", JSON_OBJECT({"p50", json_time(rollout->reached_usec[0])},
                                            {"p95", json_time(rollout->reached_usec[1])},
                                            {"p100", json_time(rollout->reached_usec[2])})}));
    return described;
}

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

static int steer(Request *request, Steering steering) {
    Fleet *fleet = request->api->fleet;
    Rollout *rollout;
    int r;

    r = rollout_find(fleet, request->parameter, &rollout, &request->error);
    if (r >= 0 && steering)
        r = steering(fleet, rollout, request->caller.name, clock_now(), &request->error);
    return r < 0 ? r : request_reply(request, 200, describe_rollout(fleet, rollout));
}

static int show(Request *request) {
    return steer(request, NULL);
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
    {"GET", "/v1/rollouts", FOR_VIEWERS, list_rollouts, QUERY(PAGING, "newest_first", "state", "channel"),
     .is_gauge = true, .is_bulk = true},
    {"GET", "/v1/rollouts/*", FOR_VIEWERS, show},
    {"POST", "/v1/rollouts/*/pause", FOR_OPERATORS, pause_rollout},
    {"POST", "/v1/rollouts/*/resume", FOR_OPERATORS, resume},
    {"POST", "/v1/rollouts/*/abort", FOR_OPERATORS, abort_rollout},
    {"POST", "/v1/rollouts/*/rollback", FOR_OPERATORS, roll_back},
    {0},
};
