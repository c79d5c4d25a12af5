#include "coordinator/fleet/maintenance.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/spend.h"
#include "coordinator/journal/audit.h"
#include "proto/message.h"

static int check_may_change(const Caller *caller, const Node *node, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (!node_is_enrolled(node))
        return error_set(error, -EBUSY, "node %s is %s, and returns only by joining anew", node->name,
                         service_names[node->service]);
    return 0;
}

static void set_service(Fleet *fleet, const Caller *caller, Node *node, Service service) {
    node->service = service;
    fleet_save(fleet, RECORD_NODE, node);
    caller_audit(fleet, caller, node->name);
}

int node_cordon(Fleet *fleet, const Caller *caller, Node *node, Error *error) {
    int r;

    r = check_may_change(caller, node, error);
    if (r < 0)
        return r;

    set_service(fleet, caller, node, MAX(node->service, NODE_CORDONED));
    return 0;
}

/* A pause may yet fail, and leave it running. */
static bool is_pausing(const Sandbox *sandbox) {
    return sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && sandbox_takes_room(sandbox);
}

static bool is_to_run(const Sandbox *sandbox) {
    return (sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING || sandbox->order.is_parked) &&
           sandbox_state(sandbox) != SANDBOX_REPORT__STATE__FAILED;
}

static void stop_for_drain(Fleet *fleet, Sandbox *sandbox, usec_t drain) {
    if (sandbox->relocation)
        relocation_call_off(fleet, sandbox->relocation, "its node was drained with a stop");
    if (!is_to_run(sandbox) && !is_pausing(sandbox))
        return;
    if (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__PAUSED)
        return;

    order_park(sandbox, drain);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

/* One that is paused for being idle moves too, because a command is to wake it. */
static void move_for_drain(Fleet *fleet, Sandbox *sandbox, usec_t drain) {
    const RelocationRequest request = {.may_go_cold = true, .is_for_drain = true, .drain_usec = drain};
    const Caller system = caller_system(ACTOR_REFIT);
    bool is_idle = sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && profile_wakes(sandbox->settings.profile);

    if (sandbox_is_relocating(sandbox) && sandbox->relocation->source == sandbox->placement.node) {
        sandbox->relocation->is_for_drain = sandbox->relocation->may_go_cold = true;
        fleet_save(fleet, RECORD_RELOCATION, sandbox->relocation);
    } else if ((is_to_run(sandbox) || is_idle) && sandbox_relocate(fleet, &system, sandbox, &request, NULL) >= 0)
        return;
    else
        sandbox_park(fleet, sandbox, drain);
}

int node_drain(Fleet *fleet, const Caller *caller, Node *node, usec_t drain, bool stops, Error *error) {
    int r;

    r = check_may_change(caller, node, error);
    if (r < 0)
        return r;

    set_service(fleet, caller, node, NODE_DRAINED);
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes)
        if (stops)
            stop_for_drain(fleet, sandbox, drain);
        else
            move_for_drain(fleet, sandbox, drain);
    return 0;
}

int node_uncordon(Fleet *fleet, const Caller *caller, Node *node, Error *error) {
    const Caller system = caller_system(ACTOR_REFIT);
    int r;

    r = check_may_change(caller, node, error);
    if (r < 0)
        return r;

    set_service(fleet, caller, node, NODE_IN_SERVICE);
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes)
        if (sandbox->order.is_parked && !sandbox_is_in_transit(sandbox) &&
            sandbox_start(fleet, &system, sandbox, error) < 0)
            r = error_prefix(error, -EBUSY, "node %s is back in service, but sandbox %s stays stopped", node->name,
                             sandbox->name);
    return r;
}

int node_retire(Fleet *fleet, const Caller *caller, Node *node, Error *error) {
    Clock now = fleet_now(fleet);
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (!node_is_silent(node, now) && node->sandboxes.count > 0)
        return error_set(error, -EBUSY, "node %s is in touch and still has sandboxes; remove them, or stop its agent",
                         node->name);

    if (node->service != NODE_RETIRED) {
        audit_add_for_node(fleet, node, "retire", "its sandboxes are forgotten", now.realtime);
        while (node->sandboxes.count > 0) {
            Sandbox *sandbox = node->sandboxes.entries[0].value;

            if (relocation_turn_back(fleet, sandbox))
                continue;

            sandbox_close_spend(fleet, sandbox);
            fleet_delete(fleet, RECORD_SANDBOX, sandbox);
        }
        node_shut_out(fleet, node, NODE_RETIRED);
        if (node->restored_usec > 0)
            relocations_take_inventory(fleet, node);
    }
    caller_audit(fleet, caller, node->name);
    return 0;
}

void node_shut_out(Fleet *fleet, Node *node, Service service) {
    node->service = service;
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes)
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    while (node->holdings.count > 0) {
        Holding *holding = node->holdings.entries[0].value;
        Secret *secret = holding->secret;

        fleet_delete(fleet, RECORD_HOLDING, holding);
        fleet_save(fleet, RECORD_SECRET, secret);
    }

    fleet_forget_node_keys(fleet, node);
    message_free(TAKE_PTR(node->report));
    fleet_add(fleet, RECORD_NODE, node);
}
