#include "coordinator/fleet/maintenance.h"

#include "coordinator/fleet/audit.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "proto/message.h"

void node_cordon(Fleet *fleet, Node *node) {
    node->service = MAX(node->service, NODE_CORDONED);
    fleet_save(fleet, RECORD_NODE, node);
}

void node_drain(Fleet *fleet, Node *node, usec_t drain) {
    node->service = NODE_DRAINED;
    fleet_save(fleet, RECORD_NODE, node);

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        if ((sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING && !sandbox->is_parked) ||
            sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
            continue;

        sandbox->goal = SANDBOX_SPEC__GOAL__STOPPED;
        sandbox->is_parked = true;
        sandbox->drain_usec = drain;
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    }
}

int node_uncordon(Fleet *fleet, Node *node, Error *error) {
    int r = 0;

    node->service = NODE_IN_SERVICE;
    fleet_save(fleet, RECORD_NODE, node);

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes)
        if (sandbox->is_parked && sandbox_start(fleet, sandbox, error) < 0)
            r = error_prefix(error, -EBUSY, "node %s is back in service, but sandbox %s stays stopped", node->name,
                             sandbox->name);
    return r;
}

int node_retire(Fleet *fleet, Node *node, Clock now, Error *error) {
    if (!node_is_silent(node, now) && node->sandboxes.count > 0)
        return error_set(error, -EBUSY, "node %s is in touch and still has sandboxes; remove them, or stop its agent",
                         node->name);

    audit_add_for_node(fleet, node, "retire", "its sandboxes are forgotten", now.realtime);
    while (node->sandboxes.count > 0)
        fleet_delete(fleet, RECORD_SANDBOX, node->sandboxes.entries[0].value);
    node_shut_out(fleet, node, NODE_RETIRED);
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
