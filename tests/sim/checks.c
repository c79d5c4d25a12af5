#include "tests/sim/checks.h"

#include "coordinator/coverage/milestones.h"
#include "coordinator/rollout/shares.h"
#include "coordinator/rollout/slots.h"
#include "lib/base/text.h"

/* One that its owner has since stopped or rebooted is down by choice. One whose agent died in the middle of the move
 * can stay down past its slot, and nothing can prevent that. */
static bool counts_against_caps(const Leader *leader, const SimSandbox *simulated) {
    const Sandbox *sandbox = map_get(&leader->fleet.sandboxes, simulated->id.hex);

    return simulated->is_disrupted && sandbox && sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING &&
           (sandbox->progress.has_slot || (sandbox->order.needs_clearance && !simulated->was_stranded));
}

void check_caps(const Leader *leader, const Rollout *terms) {
    uint64_t total = 0, on_node[SIM_NODES_MAX] = {0}, in_group[SIM_GROUPS] = {0};
    const Sim *sim = &leader->sim;

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count) {
        if (!counts_against_caps(leader, sandbox))
            continue;

        if (++total > share_limit(terms->max_unavailable, sim->sandbox_count - sim->arrivals))
            sim_fail(sim, "the fleet's cap is exceeded");
        if (++on_node[sandbox->node] > terms->max_per_node)
            sim_fail(sim, "a node's cap is exceeded");
        if (++in_group[sandbox->group] > terms->max_per_group && !isempty(terms->group_label))
            sim_fail(sim, "a group's cap is exceeded");
    }
}

void check_places(const Sim *sim) {
    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count) {
        if (!vm_is_alive(&sandbox->holder))
            continue;

        ARRAY_FOREACH(other, sim->sandboxes, sim->arrivals > 0 ? sim->sandbox_count : 0) {
            if (other == sandbox || !streq(other->id.hex, sandbox->id.hex))
                continue;
            if (vm_is_alive(&other->holder))
                sim_fail(sim, "%s runs in two places", sandbox->desired.name);
            if (other->writes > sandbox->writes)
                sim_fail(sim, "%s runs on an old copy of its disk", sandbox->desired.name);
        }
    }
}

void check_disks(const Leader *leader) {
    const Sim *sim = &leader->sim;

    ARRAY_FOREACH(copy, sim->sandboxes, sim->sandbox_count) {
        const Sandbox *sandbox = map_get(&leader->fleet.sandboxes, copy->id.hex);

        if (!sandbox || !copy->journal.has_disk || copy->journal.phase == PHASE_REMOVED)
            continue;
        if (sandbox->placement.node != leader->fleet.nodes.entries[copy->node].value)
            sim_fail(sim, "a copy of %s is left on node %zu", sandbox->name, copy->node);
        if (copy->journal.phase == PHASE_PAUSED &&
            (copy->checkpoint == 0 || copy->checkpoint != copy->journal.checkpoint))
            sim_fail(sim, "%s is paused, and its processes are not on its disk", sandbox->name);
    }
}

static Exposure exposure_on(const Sim *sim, const char *kernel) {
    return isempty(kernel) ? EXPOSURE_UNCOUNTED : sim_kernel(sim, kernel) == 0 ? EXPOSURE_EXPOSED : EXPOSURE_COVERED;
}

/* Sandbox by sandbox, which is stricter than comparing shares. */
void check_coverage(const Leader *leader) {
    const Sim *sim = &leader->sim;

    ARRAY_FOREACH(simulated, sim->sandboxes, sim->sandbox_count) {
        const Sandbox *sandbox = map_get(&leader->fleet.sandboxes, simulated->id.hex);
        const Cohort *cohort = sandbox ? sandbox->cohort : NULL;
        Exposure reported = cohort ? exposure_on(sim, cohort->kernel) : EXPOSURE_UNCOUNTED;

        if (cohort && list_contains(cohort->other_kernels, sim->kernels[0].hex))
            reported = cohort_exposure(reported, EXPOSURE_EXPOSED);
        if (vm_is_alive(&simulated->holder) && simulated->holder.kernel == 0 && reported != EXPOSURE_EXPOSED)
            sim_fail(sim, "coverage is overstated: %s is exposed", simulated->journal.spec.name);
    }
}

void check_outcome(const Leader *leader, const Rollout *rollout) {
    const Sim *sim = &leader->sim;
    int target = sim_kernel(sim, rollout->to_kernel);
    uint64_t astray = 0;

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count) {
        if (sandbox->drains > 2 * ATTEMPTS_MAX * leader->fleet.rollouts.count)
            sim_fail(sim, "%s was rebooted without end", sandbox->journal.spec.name);
        if (vm_is_alive(&sandbox->holder) && sandbox->desired.goal == GOAL_RUNNING)
            astray += (sandbox->holder.kernel == target) != (rollout->state == ROLLOUT_DONE);
    }

    if ((rollout->state == ROLLOUT_DONE || rollout->state == ROLLOUT_ROLLED_BACK) && astray > rollout->left_behind)
        sim_fail(sim, "the rollout is %s, and %" PRIu64 " are on the wrong kernel", rollout_state_names[rollout->state],
                 astray);
}

/* One bad tenant cannot stop a good kernel, unless there is nobody else whom the caps allow it to be tried on. */
static bool has_second_opinion(const Sim *sim, const Rollout *rollout) {
    bool is_one_group = true;

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count)
        is_one_group &= sandbox->group == sim->sandboxes[0].group;
    return sim->sandbox_count > 1 && !(is_one_group && !isempty(rollout->group_label) && rollout->max_per_group == 1);
}

static bool all_can_be_carried(const Sim *sim, const Rollout *rollout) {
    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count)
        if (sandbox->is_deaf || sandbox->cannot_be_saved)
            return false;
    return !rollout->is_cold && rollout->drain_usec > 3 * STEP_USEC;
}

void check_verdict(const Leader *leader, const Rollout *rollout) {
    const Sim *sim = &leader->sim;
    Flaw flaw = sim->flaws[sim_kernel(sim, rollout->to_kernel)];
    uint64_t hurt = 0, drains = 0;

    /* Only a sandbox that is carried can find this flaw. */
    if (flaw == FLAW_CANNOT_RESTORE && !all_can_be_carried(sim, rollout))
        return;

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count) {
        hurt += sandbox->was_hurt;
        drains += sandbox->drains;
    }

    if (flaw == FLAW_NONE && has_second_opinion(sim, rollout) && rollout->state != ROLLOUT_DONE)
        sim_fail(sim, "a good kernel is %s", rollout_state_names[rollout->state]);
    if (flaw != FLAW_NONE && rollout->state != ROLLOUT_ROLLED_BACK)
        sim_fail(sim, "a bad kernel is %s", rollout_state_names[rollout->state]);
    if (flaw == FLAW_CANNOT_BOOT && drains > 0)
        sim_fail(sim, "a kernel that cannot boot interrupted a tenant");
    /* One owner's failures count only once another's confirm them. */
    if (flaw != FLAW_CRASHES && hurt > share_limit(rollout->max_failures, sim->sandbox_count) +
                                           share_limit(rollout->max_unavailable, sim->sandbox_count) +
                                           leader->has_many_owners)
        sim_fail(sim, "a bad kernel hurt %" PRIu64 " tenants, which is past the budget", hurt);
}
