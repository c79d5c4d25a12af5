#include "coordinator/link/relocations.h"

#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/spec.h"
#include "lib/base/text.h"

#define REPEAT_USEC USEC_PER_SEC

static void send_order(Hub *hub, const Relocation *relocation, const Node *node, RelocationOrder__Step step,
                       SandboxSpec *spec) {
    _cleanup_vector_ Vector edges = edges_reaching(hub->edges, relocation->source, relocation->target);
    RelocationOrder order = RELOCATION_ORDER__INIT;
    ToNode message = TO_NODE__INIT;

    order.id = relocation->number;
    order.step = step;
    order.spec = spec;
    order.peer = (node == relocation->source ? relocation->target : relocation->source)->link_key;
    if (edges.count > 0)
        order.edge = ((const Edge *)edges.items[relocation->number % edges.count])->card->key;

    message.relocation = &order;
    if (node->peer && node_is_enrolled(node))
        hub_send_after_commit(hub, node->peer, &message);
}

/* The target is told nothing of its network or its secrets until it has the sandbox. */
static SandboxSpec describe_arrival(const Fleet *fleet, const Relocation *relocation, const Sandbox *sandbox) {
    const char *kernel = relocation_kernel(fleet, sandbox);
    SandboxSpec spec = sandbox_spec(sandbox);

    spec.goal = relocation->cpus > 0 && !isempty(kernel) ? SANDBOX_SPEC__GOAL__RUNNING : SANDBOX_SPEC__GOAL__STOPPED;
    spec.kernel = isempty(kernel) ? spec.kernel : (char *)kernel;
    spec.policy = "";
    spec.allowance = NULL;
    spec.tenant_budget = NULL;
    return spec;
}

static void send_orders(Hub *hub, const Relocation *relocation) {
    const Sandbox *sandbox = map_get(&hub->fleet->sandboxes, relocation->sandbox);
    SandboxSpec named = SANDBOX_SPEC__INIT, arrival;

    if (relocation_is_unconfirmed(relocation))
        return;

    named.id = relocation->sandbox;
    if (relocation->stage == RELOCATION_CLEARING)
        send_order(hub, relocation, relocation_leftover_node(relocation), RELOCATION_ORDER__STEP__DISCARD, &named);
    if (!sandbox || (relocation->stage != RELOCATION_COPYING && relocation->stage != RELOCATION_HANDING_OVER))
        return;

    arrival = describe_arrival(hub->fleet, relocation, sandbox);
    send_order(hub, relocation, relocation->target, RELOCATION_ORDER__STEP__RECEIVE, &arrival);
    send_order(hub, relocation, relocation->source,
               relocation->stage == RELOCATION_COPYING ? RELOCATION_ORDER__STEP__SEND
                                                       : RELOCATION_ORDER__STEP__HAND_OVER,
               &named);
}

void relocations_send_orders(Hub *hub, usec_t now) {
    MAP_FOREACH(Relocation, relocation, &hub->fleet->relocations) {
        if (relocation->stage == relocation->ordered_stage && now < relocation->ordered_usec + REPEAT_USEC)
            continue;

        relocation->ordered_stage = relocation->stage;
        relocation->ordered_usec = now;
        send_orders(hub, relocation);
    }
}

/* The addressee checks that the sender is the one that it was told of. */
void relocations_pass_parcel(Hub *hub, const Node *sender, const Parcel *parcel) {
    const Node *addressee = map_get(&hub->fleet->nodes_by_key, parcel->peer);
    ToNode message = TO_NODE__INIT;
    Parcel stamped = PARCEL__INIT;

    stamped.peer = sender->link_key;
    stamped.contents = parcel->contents;
    message.parcel = &stamped;
    if (addressee && addressee->relocations > 0 && sender->relocations > 0)
        hub_send_at_once(hub, addressee, &message);
}
