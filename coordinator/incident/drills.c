#include "coordinator/incident/drills.h"

#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/images.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/incident/incidents.h"
#include "coordinator/incident/quarantine.h"
#include "coordinator/journal/audit.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"

#define MEMORY_MIB UINT64_C(128)
#define DISK_MIB 32
#define RESULT_SIZE_MAX (64 * KIB)

int drill_choose_node(const Fleet *fleet, const Caller *caller, const DrillRequest *request, Node **ret, Error *error) {
    Needs needs = {.machine = machine_defaults, .node = request->node};
    Channel *channel;
    Image *image;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const Incident, incident, &fleet->drills)
        if (incident->closed_usec == 0)
            return error_set(error, -EBUSY,
                             "drill %" PRIu64 " is under way; `refit incident close abandoned --incident %" PRIu64
                             "` ends it",
                             incident->id, incident->id);

    r = channel_find(fleet, request->channel, &channel, error);
    if (r < 0)
        return r;

    r = channel_check_kernel(fleet, channel, error);
    if (r < 0)
        return r;

    r = image_find(fleet, caller, NULL, request->image, &image, error);
    if (r < 0)
        return r;

    /* Room for both sandboxes. */
    needs.machine.cpus = 2;
    needs.machine.memory_mib = 2 * MEMORY_MIB;
    needs.kernel = channel_boot_kernel(channel);
    return placement_choose(fleet, &needs, fleet_now(fleet), ret, error);
}

/* The closed port is allowed by name, so that only the rule about the host's own addresses stands in the way. */
static int add_policy(Fleet *fleet, const Caller *caller, const Incident *drill, const DecoyReport *decoys,
                      Error *error) {
    _cleanup_free_ char *text =
        xasprintf("{\"name\":\"%s\",\"bandwidth\":\"%dkbit\",\"allow\":[\"" DRILL_WEB_HOST ":%u\",\"" DRILL_WEB_HOST
                  ":%u\",\"" DRILL_PROVIDER_HOST ":%u\",\"127.0.0.1:%u\",\"127.0.0.1:%u\"]}",
                  drill->drill_name, DRILL_BITS_PER_SECOND / 1000, decoys->web_port, decoys->closed_port,
                  decoys->provider_port, decoys->web_port, decoys->provider_port);
    _cleanup_(policy_done) Policy policy = {0};
    int r;

    r = policy_parse(text, &policy, error);
    if (r < 0)
        return r;

    return policy_apply(fleet, caller, &policy, error);
}

static int add_secret(Fleet *fleet, const Caller *caller, const Vault *vault, const Incident *drill,
                      const DecoyReport *decoys, Error *error) {
    _cleanup_free_ char *value = xasprintf(DRILL_KEY_PREFIX "%s", id_random().hex);
    _cleanup_free_ char *text =
        xasprintf("{\"variable\":\"" DRILL_VARIABLE "\",\"hosts\":[\"" DRILL_PROVIDER_HOST ":%u\"],\"free\":true}",
                  decoys->provider_port);
    _cleanup_(terms_done) Terms terms = {0};
    int r;

    r = terms_parse(text, &terms, error);
    if (r < 0)
        return r;

    return secret_change(fleet, caller, vault, drill->drill_name, &(SecretChange){.value = value, .terms = &terms},
                         error);
}

static int add_sandbox(Fleet *fleet, const Caller *caller, const DrillRequest *request, const Incident *drill,
                       bool is_intruder, Error *error) {
    _cleanup_free_ char *name = xasprintf(is_intruder ? DRILL_INTRUDER : DRILL_BYSTANDER, drill->drill_name);
    SandboxRequest wanted = sandbox_request_defaults();
    _cleanup_vector_ Vector secrets = {0};
    Sandbox *sandbox;

    vector_push(&secrets, drill->drill_name);
    wanted.name = name;
    wanted.image = request->image;
    wanted.channel = request->channel;
    wanted.policy = drill->drill_name;
    wanted.secrets = secrets;
    wanted.machine.memory_mib = MEMORY_MIB;
    wanted.machine.disk_mib = DISK_MIB;
    wanted.budget.of[COST_REQUESTS] = DRILL_BUDGET_REQUESTS;
    wanted.node = request->node;
    wanted.drill = drill->id;
    return sandbox_create(fleet, caller, &wanted, &sandbox, error);
}

static int set_up(Fleet *fleet, const Caller *caller, const Vault *vault, const DrillRequest *request,
                  const Incident *drill, const DecoyReport *decoys, Error *error) {
    /* An operator may hold a drill, though only an admin may make any other secret. The sandboxes are the operator's.
     */
    Caller step = caller_system(caller->name);
    int r;

    step.owner = caller->owner;
    r = add_policy(fleet, &step, drill, decoys, error);
    if (r < 0)
        return r;

    r = add_secret(fleet, &step, vault, drill, decoys, error);
    if (r < 0)
        return r;

    r = add_sandbox(fleet, &step, request, drill, true, error);
    if (r < 0)
        return r;

    return add_sandbox(fleet, &step, request, drill, false, error);
}

int drill_start(Fleet *fleet, const Caller *caller, const Vault *vault, const DrillRequest *request,
                const DecoyReport *decoys, Incident **ret, Error *error) {
    _cleanup_free_ char *name = xasprintf("drill-%.8s", id_random().hex);
    _cleanup_free_ char *title = xasprintf("Drill on %s", request->node);
    const Caller system = caller_system(ACTOR_REFIT);
    Incident *drill;
    Node *node;
    int r;

    r = drill_choose_node(fleet, caller, request, &node, error);
    if (r < 0)
        return r;

    drill = incident_add(fleet, title, name, caller->name, fleet_now(fleet).realtime);
    string_replace(&drill->drill_node, node->name);
    fleet_save(fleet, RECORD_INCIDENT, drill);

    r = set_up(fleet, caller, vault, request, drill, decoys, error);
    if (r < 0) {
        incident_close(fleet, &system, drill, error->message, NULL);
        return r;
    }

    *ret = drill;
    return 0;
}

int drill_find(const Fleet *fleet, const Caller *caller, const char *reference, Incident **ret, Error *error) {
    Incident *incident;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = incident_find(fleet, reference, &incident, error);
    if (r < 0)
        return r;

    if (!incident_is_drill(incident) || incident->closed_usec > 0)
        return error_set(error, -EBUSY, "incident %" PRIu64 " is not a drill under way", incident->id);

    *ret = incident;
    return 0;
}

int drill_end(Fleet *fleet, const Caller *caller, Incident *drill, const char *summary, const json_t *result,
              Error *error) {
    _cleanup_free_ char *text = result ? json_format(result, false) : xstrdup("");
    int r;

    if (strlen(text) > RESULT_SIZE_MAX)
        return argument_error(error, "result", "is over the limit of %s", FORMAT_SIZE(RESULT_SIZE_MAX));

    r = incident_close(fleet, caller, drill, summary, error);
    if (r < 0)
        return r;

    string_replace(&drill->drill_result, text);
    fleet_save(fleet, RECORD_INCIDENT, drill);
    drills_tend(fleet, fleet_now(fleet).realtime);
    return 0;
}

/* True once they are gone. */
static bool remove_sandboxes(Fleet *fleet, const Incident *drill, usec_t now) {
    const Node *node = map_get(&fleet->nodes, drill->drill_node);
    const Caller system = caller_system(ACTOR_REFIT);
    bool are_gone = true;

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        are_gone &= sandbox->drill != drill->id;
        if (sandbox->drill == drill->id && sandbox_incident(sandbox) == drill->id)
            quarantine_release(fleet, sandbox, true,
                               &(Response){
                                   .actor = ACTOR_REFIT,
                                   .reason = "the drill is over",
                                   .now = now,
                               });
        if (sandbox->drill == drill->id && sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
            sandbox_remove(fleet, &system, sandbox, NULL);
    }
    return are_gone;
}

static bool clear_away(Fleet *fleet, Incident *drill, usec_t now) {
    _cleanup_free_ char *id = xasprintf(CUSTODY_ID, drill->drill_node, drill->drill_name);
    StoredPolicy *policy = map_get(&fleet->policies, drill->drill_name);
    Secret *secret = map_get(&fleet->secrets, drill->drill_name);
    Custody *custody = map_get(&fleet->custody, id);
    const Caller system = caller_system(ACTOR_REFIT);

    if (!remove_sandboxes(fleet, drill, now))
        return false;

    if (policy)
        policy_remove(fleet, &system, policy, NULL);
    if (secret)
        secret_remove(fleet, &system, secret, NULL);
    if (custody)
        fleet_delete(fleet, RECORD_CUSTODY, custody);

    drill->is_cleared = true;
    fleet_save(fleet, RECORD_INCIDENT, drill);
    return true;
}

void drills_tend(Fleet *fleet, usec_t now) {
    const Caller system = caller_system(ACTOR_REFIT);

    for (size_t i = fleet->drills.count; i-- > 0;) {
        Incident *drill = fleet->drills.items[i];

        if (drill->closed_usec == 0 && now > drill->opened_usec + DRILL_USEC_MAX)
            incident_close(fleet, &system, drill, "it was abandoned", NULL);
        if (drill->closed_usec > 0 && clear_away(fleet, drill, now))
            vector_remove_at(&fleet->drills, i);
    }
}
