#include "node-agent/strays.h"

#include "common/text.h"

typedef struct Stray {
    SandboxSpec spec;
    Digest policy;
} Stray;

static Spec spec_as_it_is(const Journal *journal) {
    const unsigned at_rest = BIT(PHASE_STOPPED) | BIT(PHASE_FROZEN);
    Spec spec = journal->spec;

    spec.move = MAX(spec.move, journal->ended_move);
    spec.goal = BIT(journal->phase) & at_rest ? GOAL_STOPPED : spec.goal;
    return spec;
}

Spec spec_unless_outdated(const Spec *ordered, const Journal *journal) {
    Spec spec = spec_as_it_is(journal);

    if (ordered->move >= spec.move)
        return *ordered;

    spec.quarantined |= ordered->quarantined;
    spec.goal = ordered->goal == GOAL_REMOVED ? GOAL_REMOVED : spec.goal;
    return spec;
}

static SandboxSpec *describe_stray(Journal *journal, const char *policy) {
    static const SandboxSpec__Goal goals[] = {
        [GOAL_STOPPED] = SANDBOX_SPEC__GOAL__STOPPED,
        [GOAL_RUNNING] = SANDBOX_SPEC__GOAL__RUNNING,
        [GOAL_REMOVED] = SANDBOX_SPEC__GOAL__REMOVED,
    };
    Stray *stray = xmemdup(&(Stray){SANDBOX_SPEC__INIT, digest_of(policy, strlen(policy))}, sizeof(Stray));
    Spec spec = spec_as_it_is(journal);

    stray->spec.id = journal->spec.id.hex;
    stray->spec.name = journal->spec.name;
    stray->spec.image = journal->spec.image.hex;
    stray->spec.kernel = journal->spec.kernel.hex;
    stray->spec.workload = journal->workload ?: "";
    stray->spec.policy = stray->policy.hex;
    stray->spec.goal = goals[spec.goal];
    stray->spec.move = spec.move;
    stray->spec.drain_usec = spec.drain_usec;
    stray->spec.cpus = spec.cpus;
    stray->spec.memory_mib = spec.memory_mib;
    stray->spec.disk_mib = spec.disk_mib;
    return &stray->spec;
}

Vector strays_list(const Map *sandboxes, Network *network) {
    Vector strays = {0};

    MAP_FOREACH(Sandbox, sandbox, sandboxes) {
        Journal *journal = &sandbox->journal;

        if (sandbox->desired_hash == 0 && journal->phase != PHASE_REMOVED && strays.count < NODE_SANDBOXES_MAX)
            vector_push(&strays, describe_stray(journal, network_policy(network, journal->spec.id.hex)));
    }
    return strays;
}
