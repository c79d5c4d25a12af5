#include "coordinator/rollout/gates.h"

#include "coordinator/rollout/shares.h"
#include "lib/base/text.h"

bool gate_awaits_probe(const Sandbox *sandbox) {
    return sandbox->progress.health_before == HEALTH__HEALTHY && sandbox->reported.health != HEALTH__HEALTHY;
}

bool gate_finds_processes_lost(const Sandbox *sandbox) {
    return sandbox->reported.carry == SANDBOX_REPORT__CARRY__LOST && sandbox->order.needs_clearance;
}

static Rollout *find_judged_rollout(const Fleet *fleet, const Sandbox *sandbox) {
    Rollout *rollout = sandbox->progress.rollout > 0 ? fleet->rollouts.items[sandbox->progress.rollout - 1] : NULL;

    if (!rollout || rollout->state != ROLLOUT_MOVING || rollout->has_soaked || sandbox->progress.is_blamed ||
        !streq(sandbox_channel(sandbox), rollout->channel))
        return NULL;
    return rollout->keeps_kernels || streq(sandbox->order.kernel, rollout->to_kernel) ? rollout : NULL;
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

bool gate_count_failure(Fleet *fleet, const Sandbox *sandbox, const Failure *failure) {
    Rollout *rollout = find_judged_rollout(fleet, sandbox);

    if (!rollout)
        return false;

    if (!failure->is_nodes_fault)
        count_against_owner(rollout, sandbox_owner(sandbox));
    count_failure(fleet, rollout, sandbox, failure->what, failure->detail);
    return true;
}

Failure gate_find_failure(const Sandbox *sandbox) {
    bool was_well =
        sandbox->progress.health_before == HEALTH__HEALTHY || sandbox->progress.health_before == HEALTH__NO_PROBE;

    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_move_is_pending(sandbox))
        return (Failure){0};
    if (gate_finds_processes_lost(sandbox))
        return (Failure){.what = "lost its processes", .detail = sandbox->reported.carry_detail};
    if (!isempty(sandbox->reported.move_error) && sandbox->reported.carry != SANDBOX_REPORT__CARRY__NOT_PAUSED)
        return (Failure){.what = "could not move", .detail = sandbox->reported.move_error};
    if (sandbox->reported.state == SANDBOX_REPORT__STATE__FAILED && was_well)
        return (Failure){.what = "crashed", .detail = sandbox->reported.detail};
    if (sandbox->reported.health == HEALTH__UNHEALTHY && gate_awaits_probe(sandbox))
        return (Failure){.what = "failed its health probe"};
    return (Failure){0};
}

void gate_check_newcomer(Fleet *fleet, Rollout *rollout, const Sandbox *sandbox) {
    if (sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED || sandbox->number <= rollout->last_sandbox_number ||
        rollout->state != ROLLOUT_MOVING || rollout->has_soaked || !streq(sandbox_channel(sandbox), rollout->channel) ||
        !streq(sandbox->order.kernel, rollout->to_kernel) ||
        list_contains(rollout->blamed_owners, sandbox_owner(sandbox)))
        return;

    list_add(&rollout->blamed_owners, sandbox_owner(sandbox));
    count_against_owner(rollout, sandbox_owner(sandbox));
    count_failure(fleet, rollout, sandbox, "was made on the new kernel and crashed", sandbox->reported.detail);
}

bool gate_spares_worst_owner(const Rollout *rollout) {
    return rollout->state == ROLLOUT_MOVING &&
           rollout->worst_owner_failures > share_limit(rollout->max_failures, rollout->tried);
}
