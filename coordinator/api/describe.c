#include "coordinator/api/describe.h"

#include "coordinator/rollout/shares.h"

json_t *describe_kernel_briefly(const Fleet *fleet, const char *digest) {
    const Kernel *kernel = map_get(&fleet->kernels, digest);

    return kernel ? json_build("{ss so}", "digest", kernel->digest, "release", json_text(kernel->release))
                  : json_null();
}

json_t *describe_rollout_terms(const Fleet *fleet, const Rollout *rollout) {
    return JSON_OBJECT(
        {"channel", json_text(rollout->channel)}, {"from", describe_kernel_briefly(fleet, rollout->from_kernel)},
        {"to", describe_kernel_briefly(fleet, rollout->to_kernel)}, {"vmm", json_boolean(rollout->is_for_vmm)},
        {"waves", json_text(rollout->waves)}, {"max_unavailable", json_text(rollout->max_unavailable)},
        {"max_per_node", json_count(rollout->max_per_node)}, {"group_label", json_text(rollout->group_label)},
        {"max_per_group", json_count(rollout->max_per_group)}, {"max_failures", json_text(rollout->max_failures)},
        {"windows", json_text(rollout->windows)}, {"emergency", json_boolean(rollout->is_emergency)},
        {"cold", json_boolean(rollout->is_cold)}, {"auto_rollback", json_boolean(rollout->rolls_back)},
        {"soak_seconds", json_seconds(rollout->soak_usec)}, {"drain_seconds", json_seconds(rollout->drain_usec)},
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
                    {"carried", json_count(rollout->carried)}, {"went_cold", json_count(rollout->went_cold)},
                    {"lost_processes", json_count(rollout->lost_processes)},
                    {"left_behind", json_count(rollout->left_behind)}, {"author", json_text(rollout->author)},
                    {"started", json_time(rollout->started_usec)}, {"ended", json_time(rollout->ended_usec)},
                    {"reached", JSON_OBJECT({"p50", json_time(rollout->reached_usec[0])},
                                            {"p95", json_time(rollout->reached_usec[1])},
                                            {"p100", json_time(rollout->reached_usec[2])})}));
    return described;
}

json_t *describe_incident(const Request *request, const void *record) {
    const Incident *incident = record;
    _cleanup_strings_ Vector nodes = list_split(incident->nodes), secrets = list_split(incident->secrets);
    uint64_t quarantined = 0, frozen = 0;

    MAP_FOREACH(const Sandbox, sandbox, &request->api->fleet->quarantined) {
        quarantined += sandbox_incident(sandbox) == incident->id;
        frozen += sandbox_incident(sandbox) == incident->id && sandbox->reported.state == SANDBOX_REPORT__STATE__FROZEN;
    }

    return JSON_OBJECT({"id", json_count(incident->id)}, {"title", json_text(incident->title)},
                       {"state", json_text(incident->closed_usec > 0 ? "closed" : "open")},
                       {"drill", json_boolean(incident_is_drill(incident))}, {"author", json_text(incident->author)},
                       {"opened", json_time(incident->opened_usec)}, {"closed", json_time(incident->closed_usec)},
                       {"resolution", json_text(incident->resolution)}, {"quarantined", json_count(quarantined)},
                       {"frozen", json_count(frozen)}, {"nodes", json_texts(&nodes)}, {"secrets", json_texts(&secrets)},
                       {"result", json_or_null(json_loads(incident->drill_result, 0, NULL))});
}
