#include "node-agent/strays.h"

#include "lib/base/text.h"

/* So that the report fits in one message. A sandbox whose policy is left out loses its network, and nothing else. */
#define STRAY_POLICIES_MAX 64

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

static SandboxSpec *describe_stray(Sandbox *sandbox, const char *policy, const Wallet *wallet) {
    static const SandboxSpec__Goal goals[] = {
        [GOAL_STOPPED] = SANDBOX_SPEC__GOAL__STOPPED,
        [GOAL_RUNNING] = SANDBOX_SPEC__GOAL__RUNNING,
        [GOAL_REMOVED] = SANDBOX_SPEC__GOAL__REMOVED,
    };
    Stray *stray = xmemdup(&(Stray){SANDBOX_SPEC__INIT, digest_of(policy, strlen(policy))}, sizeof(Stray));
    Journal *journal = &sandbox->journal;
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
    stray->spec.quarantined = sandbox_is_quarantined(sandbox);
    stray->spec.allowance = wallet->allowance;
    return &stray->spec;
}

static void add_policy(Vector *policies, char *digest, const char *text) {
    PolicyText policy = POLICY_TEXT__INIT;

    VECTOR_FOREACH(const PolicyText, added, policies)
        if (streq(added->digest, digest))
            return;

    policy.digest = digest;
    policy.text = (char *)text;
    if (policies->count < STRAY_POLICIES_MAX)
        vector_push(policies, xmemdup(&policy, sizeof(policy)));
}

Strays strays_list(const Map *sandboxes, Network *network, Brokerage *brokerage) {
    Strays strays = {0};

    MAP_FOREACH(Sandbox, sandbox, sandboxes) {
        const char *id = sandbox->journal.spec.id.hex, *policy;
        SandboxSpec *spec;

        if (sandbox->desired_hash != 0 || sandbox->journal.phase == PHASE_REMOVED ||
            strays.specs.count == NODE_SANDBOXES_MAX)
            continue;

        policy = network_policy(network, id);
        spec = describe_stray(sandbox, policy, brokerage_wallet(brokerage, id));
        vector_push(&strays.specs, spec);
        add_policy(&strays.policies, spec->policy, policy);
    }
    return strays;
}

void strays_done(Strays *strays) {
    strings_done(&strays->specs);
    strings_done(&strays->policies);
}
