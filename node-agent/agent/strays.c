#include "node-agent/agent/strays.h"

#include "lib/base/text.h"
#include "node-agent/agent/sandbox/standing.h"

/* So that the report fits in one message. A sandbox whose policy is left out loses its network, and nothing else. */
#define STRAY_POLICIES_MAX 64

typedef struct Stray {
    SandboxSpec spec;
    Digest policy;
} Stray;

static SandboxSpec *describe_stray(Sandbox *sandbox, const char *policy, const StoredAccount *account) {
    Stray *stray =
        xmemdup(&(Stray){.spec = SANDBOX_SPEC__INIT, .policy = digest_of(policy, strlen(policy))}, sizeof(Stray));
    Journal *journal = &sandbox->journal;
    Spec spec = journal_current_spec(journal);

    stray->spec.id = journal->spec.id.hex;
    stray->spec.name = journal->spec.name;
    stray->spec.image = journal->spec.image.hex;
    stray->spec.kernel = journal->spec.kernel.hex;
    stray->spec.workload = journal->workload;
    stray->spec.policy = stray->policy.hex;
    stray->spec.goal = goal_to_message(spec.goal);
    stray->spec.move = spec.move;
    stray->spec.relocation = spec.relocation;
    stray->spec.drain_usec = spec.drain_usec;
    stray->spec.ancestors = journal->spec.ancestors;
    machine_settings_to_message(&spec.machine, &stray->spec);
    stray->spec.quarantined = sandbox_is_quarantined(sandbox);
    stray->spec.allowance = account->allowance;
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

Strays strays_list(const Map *sandboxes, FilterControl *filter, BrokerControl *broker) {
    Strays strays = {0};

    MAP_FOREACH(Sandbox, sandbox, sandboxes) {
        const char *id = sandbox->journal.spec.id.hex, *policy;
        SandboxSpec *spec;

        if (sandbox->desired_hash != 0 || sandbox->journal.phase == PHASE_REMOVED || sandbox->journal.transit != 0 ||
            strays.specs.count == NODE_SANDBOXES_MAX)
            continue;

        policy = filter_control_policy(filter, id);
        spec = describe_stray(sandbox, policy, broker_control_account(broker, id));
        vector_push(&strays.specs, spec);
        add_policy(&strays.policies, spec->policy, policy);
    }
    return strays;
}

void strays_done(Strays *strays) {
    strings_done(&strays->specs);
    strings_done(&strays->policies);
}
