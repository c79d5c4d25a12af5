/* sim FIRST_SEED COUNT: runs a rollout or more for each seed, and stops at the first failure.
 * With a count of 1 it tells all that happens. */
#include <stdio.h>

#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/maintenance.h"
#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/rollouts.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "tests/shortcuts.h"
#include "tests/sim/checks.h"

#define SETTLING_STEPS 3
#define FAULTY_STEPS_MAX 200
#define PATIENCE_USEC (3 * USEC_PER_HOUR)

#define PICK(sim, ...) \
    ((const char *const[]){__VA_ARGS__})[sim_random(sim, ELEMENTSOF(((const char *const[]){__VA_ARGS__})))]

static void step(Leader *leader, const Rollout *terms) {
    leader->sim.now += STEP_USEC;
    nodes_step(&leader->sim);
    check_caps(leader, terms);
    check_places(&leader->sim);
    check_coverage(leader);

    leader_step(leader);
    check_coverage(leader);
}

static void fork_sandbox(Leader *leader, const Sandbox *original, const SimSandbox *traits) {
    Sim *sim = &leader->sim;
    _cleanup_free_ char *name = xasprintf("s%zu", sim->sandbox_count);
    const ForkRequest request = {.name = name, .budget = NO_BUDGET, .task_budget = NO_BUDGET};
    SimSandbox *simulated = &sim->sandboxes[sim->sandbox_count];
    Sandbox *fork;

    if (sim->sandbox_count == SIM_SANDBOXES_MAX ||
        sandbox_fork(&leader->fleet, &leader->admin, original, &request, &fork, NULL) < 0)
        return;

    *simulated = (SimSandbox){
        .node = (size_t)(fork->placement.node_name[0] - '0'), .group = traits->group, .has_probe = traits->has_probe};
    STRING_COPY(simulated->id.hex, fork->id);
    sim->sandbox_count++;
    leader->forks++;
}

static void create_sandbox(Leader *leader, bool has_probe) {
    Sim *sim = &leader->sim;
    size_t group = sim_random(sim, SIM_GROUPS);
    _cleanup_free_ char *name = xasprintf("s%zu", sim->sandbox_count);
    _cleanup_json_ json_t *labels = JSON_OBJECT({"team", json_sprintf("%zu", group)});
    SandboxRequest request = sandbox_request_defaults();
    SimSandbox *simulated = &sim->sandboxes[sim->sandbox_count];
    Caller owner = leader->admin;
    Sandbox *sandbox;

    snprintf(owner.owner.hex, sizeof(owner.owner.hex), "%zu", leader->has_many_owners ? sim->sandbox_count : 0);
    request.name = name;
    request.labels = labels;
    request.machine.memory_mib = 128;
    if (sim->has_faults && one_in(sim, 2))
        request.lifetime_usec = (1 + sim_random(sim, 40)) * STEP_USEC;
    if (sim->sandbox_count == SIM_SANDBOXES_MAX || sandbox_create(&leader->fleet, &owner, &request, &sandbox, NULL) < 0)
        return;

    *simulated =
        (SimSandbox){.node = (size_t)(sandbox->placement.node_name[0] - '0'), .group = group, .has_probe = has_probe};
    simulated->is_busy = one_in(sim, 4);
    simulated->is_deaf = one_in(sim, 10);
    simulated->cannot_be_saved = one_in(sim, 8);
    STRING_COPY(simulated->id.hex, sandbox->id);
    sim->sandbox_count++;
}

static Rollout *choose_terms(Sim *sim) {
    Rollout *terms = rollout_draft();

    string_replace(&terms->waves, PICK(sim, "1,10%,50%,100%", "1,50%", "2,5", "100%"));
    string_replace(&terms->max_unavailable, PICK(sim, "1", "2", "3", "6", "25%", "100%"));
    string_replace(&terms->max_failures, PICK(sim, "5%", "5%", "1", "3", "30%"));
    string_replace(&terms->group_label, PICK(sim, "", "team"));
    terms->max_per_node = 1 + sim_random(sim, 3);
    terms->max_per_group = 1 + sim_random(sim, 2);
    terms->soak_usec = (4 + sim_random(sim, 4)) * STEP_USEC;
    terms->drain_usec = sim_random(sim, 10) * STEP_USEC;
    terms->is_cold = one_in(sim, 3);
    terms->health_timeout_usec = USEC_PER_MINUTE;
    return terms;
}

static void start_rollout(Leader *leader, const Rollout *terms, size_t kernel) {
    _cleanup_(rollout_freep) Rollout *draft = record_copy(RECORD_ROLLOUT, terms);

    string_replace(&draft->to_kernel, leader->sim.kernels[kernel].hex);
    draft->may_reopen = true;
    if (rollout_prepare(&leader->fleet, draft, NULL) >= 0 &&
        rollout_start(&leader->fleet, &leader->admin, draft, NULL) >= 0)
        TAKE_PTR(draft);
}

static Rollout *latest_rollout(const Leader *leader) {
    return leader->fleet.rollouts.items[leader->fleet.rollouts.count - 1];
}

/* Mostly short, and sometimes long enough for a slot to expire. */
static usec_t choose_outage(Sim *sim) {
    return sim_random(sim, one_in(sim, 3) ? 8 * USEC_PER_MINUTE : 30 * USEC_PER_SEC);
}

static void cause_fault(Leader *leader) {
    Sim *sim = &leader->sim;
    size_t node = sim_random(sim, sim->node_count);
    usec_t outage = choose_outage(sim);
    uint64_t choice = sim_random(sim, 10);

    if (choice < 4) {
        sim_trace(sim, "node %zu is cut off for %s", node, FORMAT_DURATION(outage));
        sim->nodes[node].cut_off_until_usec = sim->now + outage;
    } else if (choice < 6)
        node_crash_agent(sim, node, outage);
    else if (choice == 6)
        node_crash_host(sim, node, outage);
    else if (choice == 7)
        leader_crash(leader, outage / 4);
    else if (choice == 8)
        leader->calendar_offset_usec = (int64_t)(sim_random(sim, 48) * USEC_PER_HOUR) - (int64_t)USEC_PER_DAY;
    else
        ARRAY_FOREACH(each, sim->nodes, sim->node_count)
            each->cut_off_until_usec = sim->now + outage;
}

static void act_as_tenant(Leader *leader) {
    static int (*const changes[])(Fleet *, const Caller *, Sandbox *, Error *) = {
        sandbox_stop, sandbox_start, sandbox_start, sandbox_reboot, sandbox_remove, sandbox_pause, sandbox_resume};
    Sim *sim = &leader->sim;
    size_t index = sim_random(sim, sim->sandbox_count), choice = sim_random(sim, ELEMENTSOF(changes) + 6);
    Sandbox *sandbox = map_get(&leader->fleet.sandboxes, sim->sandboxes[index].id.hex);

    sim_trace(sim, "the owner of s%zu does thing %zu", index, choice);
    if (!sandbox || choice == ELEMENTSOF(changes))
        create_sandbox(leader, one_in(sim, 2));
    else if (choice < ELEMENTSOF(changes))
        changes[choice](&leader->fleet, &leader->admin, sandbox, NULL);
    else if (choice == ELEMENTSOF(changes) + 1)
        sandbox_hold(&leader->fleet, &leader->admin, sandbox, choose_outage(sim), NULL);
    else if (choice == ELEMENTSOF(changes) + 2)
        fork_sandbox(leader, sandbox, &sim->sandboxes[index]);
    else
        sandbox_relocate(&leader->fleet, &leader->admin, sandbox,
                         &(RelocationRequest){.may_go_cold = one_in(sim, 2), .drain_usec = 8 * STEP_USEC}, NULL);
}

static void act_as_operator(Leader *leader, const Rollout *terms) {
    static int (*const steerings[])(Fleet *, const Caller *, Rollout *, Error *) = {
        rollout_pause, rollout_resume, rollout_resume, rollout_abort, rollout_roll_back};
    Sim *sim = &leader->sim;
    Fleet *fleet = &leader->fleet;
    size_t choice = sim_random(sim, ELEMENTSOF(steerings) + 5), kernel = sim_random(sim, SIM_KERNELS);
    Node *node = fleet->nodes.entries[sim_random(sim, sim->node_count)].value;

    sim_trace(sim, "the operator does thing %zu", choice);
    if (choice < ELEMENTSOF(steerings))
        steerings[choice](fleet, &leader->admin, latest_rollout(leader), NULL);
    else if (choice == ELEMENTSOF(steerings))
        revoke_kernel(fleet, &leader->admin, fleet->kernels.entries[kernel].value, NULL);
    else if (choice == ELEMENTSOF(steerings) + 1 && node->service == NODE_IN_SERVICE)
        node_drain(fleet, &leader->admin, node, terms->drain_usec, one_in(sim, 2), NULL);
    else if (choice <= ELEMENTSOF(steerings) + 2)
        node_uncordon(fleet, &leader->admin, node, &(Error){0});
    else
        start_rollout(leader, terms, kernel);
}

static void run_with_faults(Leader *leader, const Rollout *terms) {
    Sim *sim = &leader->sim;

    sim->has_faults = true;
    for (uint64_t steps = sim_random(sim, FAULTY_STEPS_MAX); steps > 0; steps--) {
        if (one_in(sim, 12))
            cause_fault(leader);
        if (leader_is_up(leader) && one_in(sim, 8))
            act_as_tenant(leader);
        if (leader_is_up(leader) && one_in(sim, 50))
            act_as_operator(leader, terms);
        step(leader, terms);
    }
    sim->has_faults = false;
    sim_trace(sim, "the faults stop");
}

static bool is_at_rest(const Leader *leader) {
    MAP_FOREACH(const Sandbox, sandbox, &leader->fleet.sandboxes)
        if (sandbox->progress.has_slot || sandbox->order.move != sandbox->reported.ended_move)
            return false;
    MAP_FOREACH(const Relocation, relocation, &leader->fleet.relocations)
        if (relocation->stage != RELOCATION_ENDED)
            return false;
    return leader->fleet.rollouts.count == 0 || rollout_state_is_final(latest_rollout(leader)->state);
}

static void run_to_the_end(Leader *leader, const Rollout *terms) {
    usec_t deadline = leader->sim.now + PATIENCE_USEC;

    while (!is_at_rest(leader)) {
        if (leader_is_up(leader) && latest_rollout(leader)->is_paused)
            rollout_resume(&leader->fleet, &leader->admin, latest_rollout(leader), NULL);
        if (leader->sim.now > deadline)
            sim_fail(&leader->sim, "it does not finish: %s", latest_rollout(leader)->detail);
        if (!rollout_state_is_final(latest_rollout(leader)->state) && isempty(latest_rollout(leader)->detail))
            sim_fail(&leader->sim, "the rollout does not say what it waits for");
        step(leader, terms);
    }
}

static void make_fleet(Leader *leader, const Rollout *terms, bool all_have_probes) {
    Sim *sim = &leader->sim;

    sim->node_count = 1 + sim_random(sim, SIM_NODES_MAX);
    for (size_t i = 0; i < SIM_KERNELS; i++) {
        sim->kernels[i] = digest_of(&i, sizeof(i));
        sim->flaws[i] = i == 0 || one_in(sim, 2) ? FLAW_NONE : (Flaw)sim_random(sim, FLAW_COUNT);
    }
    ARRAY_FOREACH(node, sim->nodes, sim->node_count) {
        node->clock_offset_usec = sim_random(sim, 1000) * USEC_PER_HOUR;
        node->fetched_usec = sim_random(sim, 30) * STEP_USEC;
    }

    leader_start(leader);
    step(leader, terms);
    for (uint64_t count = 1 + sim_random(sim, SIM_SANDBOXES_MAX / 2); count > 0; count--)
        create_sandbox(leader, all_have_probes || one_in(sim, 2));
    sim->sandboxes[0].is_hostile = one_in(sim, 3);

    for (size_t steps = 0; steps < SETTLING_STEPS; steps += is_at_rest(leader))
        step(leader, terms);
}

typedef struct Totals {
    uint64_t endings[ROLLOUT_ROLLED_BACK + 1], forks, arrivals;
} Totals;

/* One seed in four has no faults, so that its verdict on the kernel can be checked too. */
static void run(uint64_t seed, bool traces, Totals *totals) {
    _cleanup_free_ Leader *leader = new0(Leader);
    _cleanup_(rollout_freep) Rollout *terms = NULL;
    bool is_calm = seed % 4 == 0;

    leader->sim =
        (Sim){.seed = seed, .random = seed * UINT64_C(0x9e3779b97f4a7c15), .now = USEC_PER_SEC, .traces = traces};
    leader->has_many_owners = seed / 4 % 2 == 1;
    terms = choose_terms(&leader->sim);
    make_fleet(leader, terms, is_calm);

    start_rollout(leader, terms, 1);
    if (!is_calm)
        run_with_faults(leader, terms);
    run_to_the_end(leader, terms);

    check_outcome(leader, latest_rollout(leader));
    check_disks(leader);
    if (is_calm)
        check_verdict(leader, latest_rollout(leader));

    VECTOR_FOREACH(const Rollout, rollout, &leader->fleet.rollouts)
        totals->endings[rollout->state]++;
    totals->forks += leader->forks;
    totals->arrivals += leader->sim.arrivals;
    leader_done(leader);
}

int main(int argc, char **argv) {
    uint64_t first, count;
    Totals totals = {0};

    program_start();
    if (argc != 3 || parse_uint(argv[1], &first) < 0 || parse_uint(argv[2], &count) < 0) {
        fputs("usage: sim FIRST_SEED COUNT\n", stderr);
        return 2;
    }

    for (uint64_t seed = first; seed < first + count; seed++)
        run(seed, count == 1, &totals);

    for (RolloutState state = ROLLOUT_DONE; state <= ROLLOUT_ROLLED_BACK; state++)
        printf("%" PRIu64 " %s\n", totals.endings[state], rollout_state_names[state]);
    printf("%" PRIu64 " forks\n%" PRIu64 " relocations\n", totals.forks, totals.arrivals);
    return 0;
}
