#include "coordinator/rollout/gates.h"

#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/shares.h"
#include "lib/base/text.h"

bool gate_awaits_probe(const Sandbox *sandbox) {
    return sandbox->health_before == HEALTH__HEALTHY && sandbox->health != HEALTH__HEALTHY;
}

static Rollout *find_judged_rollout(const Fleet *fleet, const Sandbox *sandbox) {
    Rollout *rollout = sandbox->rollout > 0 ? fleet->rollouts.items[sandbox->rollout - 1] : NULL;

    if (!rollout || rollout->state != ROLLOUT_MOVING || rollout->has_soaked || sandbox->is_blamed ||
        !streq(sandbox->profile->channel, rollout->channel))
        return NULL;
    return rollout->keeps_kernels || streq(sandbox->ordered_kernel, rollout->to_kernel) ? rollout : NULL;
}

static void count_against_owner(Rollout *rollout, const char *owner) {
    _cleanup_json_ json_t *counts =
        isempty(rollout->owner_failures) ? json_object() : json_loads(rollout->owner_failures, 0, NULL);
    uint64_t count = json_count_at(counts, owner) + 1;

    json_object_set_new(counts, owner, json_count(count));
    free(TAKE_VALUE(rollout->owner_failures, json_format(counts, false)));
    if (count > rollout->worst_owner_failures) {
        string_replace(&rollout->worst_owner, owner);
        rollout->worst_owner_failures = count;
    }
}

static void count_failure(Fleet *fleet, Rollout *rollout, const Sandbox *sandbox, const char *what,
                          const char *detail) {
    rollout->failures++;
    free(TAKE_VALUE(rollout->last_failure,
                    xasprintf("sandbox %s %s%s%s", sandbox->name, what, isempty(detail) ? "" : ": ", detail)));
    fleet_save(fleet, RECORD_ROLLOUT, rollout);
}

static void blame(Fleet *fleet, Sandbox *sandbox, bool is_owners_failure, const char *what, const char *detail) {
    Rollout *rollout = find_judged_rollout(fleet, sandbox);

    if (!rollout)
        return;

    sandbox->is_blamed = true;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
    if (is_owners_failure)
        count_against_owner(rollout, sandbox->profile->owner);
    count_failure(fleet, rollout, sandbox, what, detail);
}

void gate_blame(Fleet *fleet, Sandbox *sandbox, const char *what, const char *detail) {
    blame(fleet, sandbox, true, what, detail);
}

void gate_blame_node(Fleet *fleet, Sandbox *sandbox) {
    blame(fleet, sandbox, false, "was moving when its node fell silent", sandbox->node);
}

void gate_check(Fleet *fleet, Sandbox *sandbox) {
    bool was_well = sandbox->health_before == HEALTH__HEALTHY || sandbox->health_before == HEALTH__NO_PROBE;

    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_move_is_pending(sandbox))
        return;

    if (!isempty(sandbox->move_error))
        gate_blame(fleet, sandbox, "could not move", sandbox->move_error);
    else if (sandbox->state == SANDBOX_REPORT__STATE__FAILED && was_well)
        gate_blame(fleet, sandbox, "crashed", sandbox->detail);
    else if (sandbox->health == HEALTH__UNHEALTHY && gate_awaits_probe(sandbox))
        gate_blame(fleet, sandbox, "failed its health probe", "");
}

void gate_check_newcomer(Fleet *fleet, Rollout *rollout, const Sandbox *sandbox) {
    if (sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED || sandbox->created_usec < rollout->started_usec ||
        rollout->state != ROLLOUT_MOVING || rollout->has_soaked ||
        !streq(sandbox->profile->channel, rollout->channel) || !streq(sandbox->ordered_kernel, rollout->to_kernel) ||
        list_contains(rollout->blamed_owners, sandbox->profile->owner))
        return;

    free(TAKE_VALUE(rollout->blamed_owners,
                    xasprintf("%s%s%s", rollout->blamed_owners, isempty(rollout->blamed_owners) ? "" : ",",
                              sandbox->profile->owner)));
    count_against_owner(rollout, sandbox->profile->owner);
    count_failure(fleet, rollout, sandbox, "was made on the new kernel and crashed", sandbox->detail);
}

bool gate_spares_worst_owner(const Rollout *rollout) {
    return rollout->state == ROLLOUT_MOVING &&
           rollout->worst_owner_failures > share_limit(rollout->max_failures, rollout->tried);
}
