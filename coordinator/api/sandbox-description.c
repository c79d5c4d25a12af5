#include "coordinator/api/sandbox-description.h"

#include "coordinator/api/describe.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/spec.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "lib/machine/workload.h"

const char *const shown_state_names[] = {"starting", "running", "swapping", "stopping", "stopped", "pausing",
                                         "paused",   "failed",  "removing", "freezing", "frozen",  NULL};

const char *name_sandbox_state(const Sandbox *sandbox) {
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return "removing";
    if (sandbox_in_quarantine(sandbox) && sandbox->reported.state != SANDBOX_REPORT__STATE__FROZEN)
        return "freezing";
    if (sandbox->relocation && sandbox->relocation->resumes && sandbox_is_relocating(sandbox) &&
        !sandbox_in_quarantine(sandbox))
        return sandbox_state_names[SANDBOX_REPORT__STATE__SWAPPING];
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && sandbox_state(sandbox) != SANDBOX_REPORT__STATE__PAUSED)
        return "pausing";
    return sandbox_state_names[sandbox_state(sandbox)];
}

static json_t *describe_last_swap(const SandboxReported *reported) {
    if (reported->carry == SANDBOX_REPORT__CARRY__NO_CARRY || reported->carry == SANDBOX_REPORT__CARRY__NOT_PAUSED)
        return json_null();
    return JSON_OBJECT({"processes", json_text(carry_names[reported->carry])},
                       {"reason", json_text(reported->carry_detail)});
}

static json_t *describe_original(const Sandbox *sandbox) {
    Id parent;

    STRING_COPY(parent.hex, sandbox->settings.ancestors);
    return json_text(parent.hex);
}

static json_t *explain_state(const Sandbox *sandbox) {
    const char *unsupported = sandbox_find_unsupported(sandbox);

    if (sandbox->placement.node->service == NODE_QUARANTINED)
        return json_text("unconfirmed, because its node is in quarantine");
    if (node_is_silent(sandbox->placement.node, clock_now()))
        return json_text("its node is silent");
    if (sandbox_is_unconfirmed(sandbox))
        return json_text("unconfirmed since the restore; if this lasts, upgrade its node's agent");
    if (unsupported)
        return json_sprintf("its order waits, because its node's agent does not know \"%s\"; upgrade that",
                            unsupported);
    return json_text(sandbox_state(sandbox) == sandbox->reported.state ? sandbox->reported.detail : "");
}

static const char *name_relocation_state(const Relocation *relocation) {
    if (relocation->stage < RELOCATION_CLEARING)
        return relocation_stage_names[relocation->stage];
    return isempty(relocation->error) ? "done" : "failed";
}

static json_t *describe_relocation(const Relocation *relocation) {
    if (!relocation)
        return json_null();

    return JSON_OBJECT({"state", json_text(name_relocation_state(relocation))},
                       {"from", json_text(relocation->source_name)}, {"to", json_text(relocation->target_name)},
                       {"detail", json_text(relocation->detail)}, {"error", json_text(relocation->error)},
                       {"cold_because", json_text(relocation->cold_reason)},
                       {"copied_bytes", json_count(relocation->copied_bytes)},
                       {"started", json_time(relocation->started_usec)}, {"ended", json_time(relocation->ended_usec)});
}

json_t *describe_sandbox(const Request *request, const void *record) {
    const Fleet *fleet = request->api->fleet;
    const Sandbox *sandbox = record;
    const SandboxReported *reported = &sandbox->reported;
    const Profile *profile = sandbox->settings.profile;
    const Node *node = sandbox->placement.node;
    const Kernel *contained = sandbox->narrowed_policy ? sandbox_contained_kernel(fleet, sandbox) : NULL;
    const SandboxSpend spend = sandbox->spend ? *sandbox->spend : (SandboxSpend){0};
    _cleanup_json_ json_t *workload = json_loads(sandbox->settings.workload, 0, NULL);
    _cleanup_strings_ Vector secrets = list_split(profile->secrets);
    bool is_moving = sandbox_move_is_pending(sandbox);
    json_t *description = JSON_OBJECT(
        {"name", json_text(full_name_last_part(sandbox->name))}, {"tenant", json_text(tenant_name(profile->tenant))},
        {"id", json_text(sandbox->id)}, {"state", json_text(name_sandbox_state(sandbox))},
        {"detail", explain_state(sandbox)},
        {"incident", sandbox_in_quarantine(sandbox) ? json_count(sandbox_incident(sandbox)) : json_null()},
        {"health", reported->health == HEALTH__NO_PROBE ? json_null() : json_text(health_names[reported->health])},
        {"node", json_text(node->name)}, {"node_quarantined", json_boolean(node->service == NODE_QUARANTINED)},
        {"node_silent", json_boolean(node_is_silent(node, clock_now()))},
        {"accelerator", json_text(accelerator_names[node->accelerator])}, {"vmm", json_text(reported->vmm)},
        {"channel", json_text(profile->channel)}, {"image", json_text(full_name_last_part(profile->image))},
        {"policy", json_text(profile->policy)}, {"kernel", describe_kernel_briefly(fleet, reported->kernel)},
        {"last_kernel",
         describe_kernel_briefly(fleet, isempty(reported->kernel) ? sandbox->order.last_kernel : reported->kernel)},
        {"moving_to", describe_kernel_briefly(fleet, is_moving ? sandbox->order.kernel : "")},
        {"move_error", json_text(is_moving ? "" : reported->move_error)},
        {"labels", json_or_null(json_loads(sandbox->settings.labels, 0, NULL))},
        {"command", json_or_null(json_incref(json_at(workload, WORKLOAD_COMMAND)))}, {"secrets", json_texts(&secrets)},
        {"budget", cost_describe(&profile->budget)}, {"task_budget", cost_describe(&profile->task_budget)},
        {"spent", spent_describe(&spend.total, spend.is_estimate)}, {"created", json_time(sandbox->created_usec)},
        {"expires", json_time(sandbox->settings.expires_usec)},
        {"held_until", json_time(sandbox->settings.held_until_usec)}, {"busy", json_boolean(reported->is_busy)},
        {"cold", json_boolean(profile->is_cold)},
        {"idle_seconds", profile->idle_usec > 0 ? json_seconds(profile->idle_usec) : json_null()},
        {"on_expiry", json_text(expiry_names[profile->expiry])},
        {"wake_seconds", profile->wake_usec > 0 ? json_seconds(profile->wake_usec) : json_null()},
        {"metadata",
         isempty(sandbox->settings.metadata) ? json_object() : json_loads(sandbox->settings.metadata, 0, NULL)},
        {"network", json_or_null(json_loads(profile->network, 0, NULL))},
        {"ports", json_text(port_access_names[profile->ports])}, {"port_host", json_text(profile->port_host)},
        {"forked_from", describe_original(sandbox)}, {"node_move", describe_relocation(sandbox->relocation)},
        {"parked", json_boolean(sandbox->order.is_parked && !sandbox_is_in_transit(sandbox))},
        {"last_swap", is_moving ? json_null() : describe_last_swap(reported)},
        {"contained_for", json_text(contained ? contained->contained_for : "")});

    machine_settings_to_json(&profile->machine, description);
    return description;
}
