#include "coordinator/fleet/spec.h"

#include "coordinator/fleet/spend.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

static SandboxSpec make_spec(const Sandbox *sandbox) {
    SandboxSpec spec = SANDBOX_SPEC__INIT;

    spec.id = (char *)sandbox->id;
    spec.name = (char *)full_name_last_part(sandbox->name);
    spec.goal = sandbox->order.goal;
    spec.image = (char *)sandbox->settings.profile->image_digest;
    spec.kernel = (char *)sandbox->order.kernel;
    spec.move = sandbox->order.move;
    spec.drain_usec = sandbox->order.drain_usec;
    machine_settings_to_message(&sandbox->settings.profile->machine, &spec);
    spec.workload = (char *)sandbox->settings.workload;
    spec.policy = sandbox->narrowed_policy ? sandbox->narrowed_policy->digest
                                           : (char *)sandbox->settings.profile->policy_digest.hex;
    spec.needs_clearance = sandbox->order.needs_clearance;
    spec.withdrawn = sandbox->order.is_withdrawn;
    spec.held = sandbox->settings.held_until_usec > 0;
    spec.stops_gently = sandbox->order.is_parked;
    spec.quarantined = sandbox_in_quarantine(sandbox);
    spec.allowance = sandbox->settings.profile->allowance;
    spec.tenant_budget = sandbox_budget_offer(sandbox);
    spec.ancestors = (char *)sandbox->settings.ancestors;
    spec.relocation = sandbox->order.relocation;

    /* Neither is worth holding a patch up for. */
    if (node_can_save(sandbox->placement.node)) {
        spec.carries = sandbox->order.carries;
        spec.idle_usec = sandbox->settings.profile->idle_usec;
    }
    return spec;
}

/* Ending a sandbox is never held up: every agent knows how, whatever else the order has in it. */
static const char *find_unsupported(const SandboxSpec *spec, const Node *node) {
    bool ends = spec->goal == SANDBOX_SPEC__GOAL__STOPPED || spec->goal == SANDBOX_SPEC__GOAL__REMOVED;

    return ends ? NULL : order_find_unsupported(spec, node_order_support(node));
}

const char *sandbox_find_unsupported(const Sandbox *sandbox) {
    SandboxSpec spec;

    if (order_support_is_complete(node_order_support(sandbox->placement.node)))
        return NULL;

    spec = make_spec(sandbox);
    return find_unsupported(&spec, sandbox->placement.node);
}

/* The rest of the order still goes, so that a narrower policy or a revoked secret takes effect. */
SandboxSpec sandbox_spec(const Sandbox *sandbox) {
    OrderSupport support = node_order_support(sandbox->placement.node);
    SandboxSpec spec = make_spec(sandbox);

    if (order_support_is_complete(support))
        return spec;

    if (find_unsupported(&spec, sandbox->placement.node)) {
        bool runs = !isempty(sandbox->reported.kernel);

        spec.goal = runs ? SANDBOX_SPEC__GOAL__RUNNING : SANDBOX_SPEC__GOAL__STOPPED;
        spec.kernel = runs ? (char *)sandbox->reported.kernel : spec.kernel;
        spec.move = MAX(sandbox->reported.ended_move, 1);
    }
    order_drop_unsupported(&spec, support);

    /* A node that cannot keep to the tenant's budget is given nothing to spend. */
    if (!spec.tenant_budget && sandbox_budget_offer(sandbox))
        spec.allowance = NULL;
    return spec;
}
