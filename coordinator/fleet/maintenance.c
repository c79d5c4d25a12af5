#include "coordinator/fleet/maintenance.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/sandboxes.h"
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

int node_drain(Fleet *fleet, const Caller *caller, Node *node, usec_t drain, Error *error) {
    int r;

    r = check_may_change(caller, node, error);
    if (r < 0)
        return r;

    set_service(fleet, caller, node, NODE_DRAINED);
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        if ((sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING && !sandbox->order.is_parked) ||
            sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
            continue;

        order_park(sandbox, drain);
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    }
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
        if (sandbox->order.is_parked && sandbox_start(fleet, &system, sandbox, error) < 0)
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
        while (node->sandboxes.count > 0)
            fleet_delete(fleet, RECORD_SANDBOX, node->sandboxes.entries[0].value);
        node_shut_out(fleet, node, NODE_RETIRED);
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
