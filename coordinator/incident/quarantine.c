#include "coordinator/incident/quarantine.h"

#include "coordinator/fleet/kernel-choice.h"
#include "coordinator/fleet/maintenance.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/rollout/slots.h"
#include "lib/base/text.h"

static void record(Fleet *fleet, const Response *response, uint64_t incident, const char *action, const char *kind,
                   const char *name) {
    _cleanup_free_ char *subject = xasprintf("%s %s", kind, name);

    audit_add(fleet, &(Deed){response->actor, action, subject, response->reason, incident}, response->now);
}

static void note_exposed(Fleet *fleet, Incident *incident, const Vector *secrets) {
    bool has_changed = false;

    VECTOR_FOREACH(const char, name, secrets)
        has_changed |= list_add(&incident->secrets, name);
    if (has_changed)
        fleet_save(fleet, RECORD_INCIDENT, incident);
}

void incident_expose_sandbox(Fleet *fleet, Incident *incident, const Sandbox *sandbox) {
    _cleanup_strings_ Vector secrets = list_split(sandbox->profile->secrets);

    note_exposed(fleet, incident, &secrets);
}

void quarantine_sandbox(Fleet *fleet, Sandbox *sandbox, const Response *response) {
    incident_expose_sandbox(fleet, response->incident, sandbox);
    if (sandbox->incident > 0)
        return;

    sandbox->incident = response->incident->id;
    sandbox->quarantined_usec = response->now;
    sandbox->resumes = sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING || sandbox->is_parked;
    sandbox->goal = SANDBOX_SPEC__GOAL__STOPPED;
    sandbox->is_parked = false;
    map_put(&fleet->quarantined, sandbox->id, sandbox);
    if (sandbox->has_slot)
        slot_release(fleet, sandbox);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);

    record(fleet, response, sandbox->incident, "quarantine", "sandbox", sandbox->name);
}

void node_list_custody(const Fleet *fleet, const Node *node, Vector *names) {
    MAP_FOREACH(const Custody, custody, &fleet->custody)
        if (streq(custody->node, node->name))
            strings_add(names, custody->secret);
}

void quarantine_node(Fleet *fleet, Node *node, const Response *response) {
    _cleanup_vector_ Vector tokens = map_values(&fleet->tokens);
    _cleanup_strings_ Vector secrets = {0};

    if (!node_is_enrolled(node))
        return;

    record(fleet, response, response->incident->id, "quarantine", "node", node->name);
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        /* What it said earlier is no longer believed either. */
        if (sandbox->state == SANDBOX_REPORT__STATE__FROZEN) {
            sandbox->state = SANDBOX_REPORT__STATE__STOPPING;
            sandbox->report_hash = 0;
            fleet_save(fleet, RECORD_SANDBOX, sandbox);
        }
        if (sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED)
            quarantine_sandbox(fleet, sandbox, response);
    }

    VECTOR_FOREACH(Token, token, &tokens)
        if (streq(token->id, node->join_token))
            fleet_delete(fleet, RECORD_TOKEN, token);

    node->quarantined_usec = response->now;
    node_shut_out(fleet, node, NODE_QUARANTINED);

    node_list_custody(fleet, node, &secrets);
    note_exposed(fleet, response->incident, &secrets);
    list_add(&response->incident->nodes, node->name);
    fleet_save(fleet, RECORD_INCIDENT, response->incident);
}

int quarantine_check_release(const Fleet *fleet, const Sandbox *sandbox, Error *error) {
    const Node *node = sandbox->home;

    if (sandbox->incident == 0)
        return error_set(error, -EBUSY, "sandbox %s is not in quarantine", sandbox->name);
    if (!node_is_enrolled(node))
        return error_set(
            error, -EBUSY,
            "sandbox %s is on node %s, which returns only with a new join token; or `refit node retire` it",
            sandbox->name, node->name);
    return 0;
}

/* Its time to live stood still meanwhile. It is given a new move even to stay stopped, so that an older report cannot
 * pass for the end of this order. */
void quarantine_release(Fleet *fleet, Sandbox *sandbox, bool stays_stopped, const Response *response) {
    const Channel *channel = map_get(&fleet->channels, sandbox->profile->channel);
    const Node *node = sandbox->home;
    bool resumes = TAKE_VALUE(sandbox->resumes, false) && !stays_stopped;
    const char *kernel;

    record(fleet, response, TAKE_VALUE(sandbox->incident, 0), "release", "sandbox", sandbox->name);
    map_remove(&fleet->quarantined, sandbox->id);
    sandbox->held_until_usec = 0;
    sandbox->move++;
    if (sandbox->expires_usec > 0)
        sandbox_set_lifetime(fleet, sandbox,
                             MAX(sandbox->expires_usec, sandbox->quarantined_usec + 1) - sandbox->quarantined_usec,
                             response->now);

    sandbox->is_parked = resumes && node->service == NODE_DRAINED;
    if (resumes && !sandbox->is_parked && sandbox_choose_boot_kernel(fleet, sandbox, channel, &kernel, NULL) >= 0)
        sandbox_order_move(fleet, sandbox, &(Order){.kernel = kernel});
    else
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
}
