#include "coordinator/incident/quarantine.h"

#include "coordinator/fleet/maintenance.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/reports.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/journal/audit.h"
#include "coordinator/kernels/choice.h"
#include "coordinator/rollout/slots.h"
#include "lib/base/text.h"

static void audit_response(Fleet *fleet, const Response *response, uint64_t incident, const char *action,
                           const char *kind, const char *name) {
    _cleanup_free_ char *subject = xasprintf("%s %s", kind, name);

    audit_add(fleet,
              &(AuditEntry){
                  .actor = response->actor,
                  .action = action,
                  .subject = subject,
                  .detail = response->reason,
                  .incident = incident,
              },
              response->now);
}

static void note_exposed(Fleet *fleet, Incident *incident, const Vector *secrets) {
    bool has_changed = false;

    VECTOR_FOREACH(const char, name, secrets)
        has_changed |= list_add(&incident->secrets, name);
    if (has_changed)
        fleet_save(fleet, RECORD_INCIDENT, incident);
}

void incident_expose_sandbox(Fleet *fleet, Incident *incident, const Sandbox *sandbox) {
    _cleanup_strings_ Vector secrets = list_split(sandbox->settings.profile->secrets);

    note_exposed(fleet, incident, &secrets);
}

void quarantine_sandbox(Fleet *fleet, Sandbox *sandbox, const Response *response) {
    incident_expose_sandbox(fleet, response->incident, sandbox);
    if (sandbox_in_quarantine(sandbox))
        return;

    free(sandbox->quarantine);
    sandbox->quarantine = new0(SandboxQuarantine);
    *sandbox->quarantine = (SandboxQuarantine){
        .incident = (uint32_t)response->incident->id,
        .since_usec = response->now,
        .resumes = sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING || sandbox->order.is_parked ||
                   sandbox_rests_for_transit(sandbox) ||
                   (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && sandbox->settings.profile->idle_usec > 0),
    };
    order_stop(sandbox);
    map_put(&fleet->quarantined, sandbox->id, sandbox);
    if (sandbox->progress.has_slot)
        slot_release(fleet, sandbox);
    fleet_save(fleet, RECORD_SANDBOX, sandbox);

    audit_response(fleet, response, sandbox_incident(sandbox), "quarantine", "sandbox", sandbox->name);
}

void node_list_custody(const Fleet *fleet, const Node *node, Vector *names) {
    MAP_FOREACH(const Custody, custody, &fleet->custody)
        if (streq(custody->node, node->name))
            strings_add(names, custody->secret);
}

/* The others are told by their dates from one that is made later, which must hold even if the clock was set back. */
static void end_join_tokens(Fleet *fleet, const Node *node, usec_t now) {
    _cleanup_vector_ Vector tokens = map_values(&fleet->tokens);

    VECTOR_FOREACH(Token, token, &tokens)
        if (streq(token->id, node->join_token))
            fleet_delete(fleet, RECORD_TOKEN, token);
        else if (token->role == ROLE_JOIN && token->created_usec >= now) {
            token->created_usec = now - 1;
            fleet_save(fleet, RECORD_TOKEN, token);
        }
}

void quarantine_node(Fleet *fleet, Node *node, const Response *response) {
    _cleanup_strings_ Vector secrets = {0};

    if (!node_is_enrolled(node))
        return;

    audit_response(fleet, response, response->incident->id, "quarantine", "node", node->name);
    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        sandbox_doubt_freezing(fleet, sandbox);
        if (sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
            quarantine_sandbox(fleet, sandbox, response);
    }

    end_join_tokens(fleet, node, response->now);
    node->quarantined_usec = response->now;
    node_shut_out(fleet, node, NODE_QUARANTINED);

    node_list_custody(fleet, node, &secrets);
    note_exposed(fleet, response->incident, &secrets);
    list_add(&response->incident->nodes, node->name);
    fleet_save(fleet, RECORD_INCIDENT, response->incident);
}

int quarantine_check_release(const Fleet *fleet, const Sandbox *sandbox, Error *error) {
    const Node *node = sandbox->placement.node;

    if (!sandbox_in_quarantine(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is not in quarantine", sandbox->name);
    if (!node_is_enrolled(node))
        return error_set(
            error, -EBUSY,
            "sandbox %s is on node %s, which returns only with a new join token; or `refit node retire` it",
            sandbox->name, node->name);
    return 0;
}

void quarantine_release(Fleet *fleet, Sandbox *sandbox, bool stays_stopped, const Response *response) {
    const Channel *channel = map_get(&fleet->channels, sandbox_channel(sandbox));
    _cleanup_free_ SandboxQuarantine *ended = TAKE_PTR(sandbox->quarantine);
    bool resumes = ended->resumes && !stays_stopped;
    const char *kernel;

    audit_response(fleet, response, ended->incident, "release", "sandbox", sandbox->name);
    map_remove(&fleet->quarantined, sandbox->id);

    /* Its time to live stood still meanwhile. */
    if (sandbox->settings.expires_usec > 0)
        sandbox_set_lifetime(sandbox, MAX(sandbox->settings.expires_usec, ended->since_usec + 1) - ended->since_usec,
                             response->now);
    sandbox_set_hold(sandbox, 0, response->now);

    order_fresh_stop(sandbox, resumes && sandbox->placement.node->service == NODE_DRAINED);
    if (resumes && !sandbox->order.is_parked && sandbox_choose_boot_kernel(fleet, sandbox, channel, &kernel, NULL) >= 0)
        order_move(sandbox, &(Move){.kernel = kernel});
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

int quarantine_check_collection(const Caller *caller, const Sandbox *sandbox, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (!sandbox_in_quarantine(sandbox))
        return error_set(error, -EBUSY, "sandbox %s is not in quarantine, so its disk may be changing", sandbox->name);
    return 0;
}

void quarantine_note_collection(Fleet *fleet, const Caller *caller, Sandbox *sandbox, const char *exhibit,
                                uint64_t offset) {
    _cleanup_free_ char *subject = xasprintf("%s of sandbox %s", exhibit, sandbox->name);
    const AuditEntry entry = {
        .actor = caller->name,
        .action = "collect",
        .subject = subject,
        .incident = sandbox->quarantine->incident,
    };

    if (offset == 0 || !streq(sandbox->quarantine->collector.hex, caller->id.hex))
        audit_add(fleet, &entry, fleet_now(fleet).realtime);
    sandbox->quarantine->collector = caller->id;
}
