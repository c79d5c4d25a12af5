#include "coordinator/incident/drills.h"

#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/incident/quarantine.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"

#define MEMORY_MIB UINT64_C(128)
#define DISK_MIB 32

int drill_choose_node(const Fleet *fleet, const DrillRequest *request, Clock now, Node **ret, Error *error) {
    Channel *channel;
    int r;

    VECTOR_FOREACH(const Incident, incident, &fleet->drills)
        if (incident->closed_usec == 0)
            return error_set(error, -EBUSY,
                             "drill %" PRIu64 " is under way; `refit incident close abandoned --incident %" PRIu64
                             "` ends it",
                             incident->id, incident->id);

    r = channel_find(fleet, request->channel, &channel, error) ?: channel_check_kernel(fleet, channel, error);
    if (r >= 0 && request->node)
        r = node_find(fleet, request->node, ret, error);
    if (r >= 0 && !map_get(&fleet->images, request->image))
        return error_set(error, -ENOENT, "there is no image %s; see `refit image import`", request->image);
    return r
               ?: placement_choose(fleet, &(Needs){2, 2 * MEMORY_MIB, channel_boot_kernel(channel), request->node}, now,
                                   ret, error);
}

/* The closed port is allowed by name, so that only the rule about the host's own addresses stands in the way. */
static int add_policy(Fleet *fleet, const Incident *drill, const DecoyReport *decoys, Error *error) {
    _cleanup_free_ char *text =
        xasprintf("{\"name\":\"%s\",\"bandwidth\":\"%dkbit\",\"allow\":[\"" DRILL_WEB_HOST ":%u\",\"" DRILL_WEB_HOST
                  ":%u\",\"" DRILL_PROVIDER_HOST ":%u\",\"127.0.0.1:%u\",\"127.0.0.1:%u\"]}",
                  drill->drill_name, DRILL_BITS_PER_SECOND / 1000, decoys->web_port, decoys->closed_port,
                  decoys->provider_port, decoys->web_port, decoys->provider_port);
    _cleanup_(policy_done) Policy policy = {0};
    _cleanup_json_ json_t *normal = NULL;
    int r = policy_parse(text, &policy, error);

    if (r < 0)
        return r;

    normal = policy_describe(&policy);
    free(TAKE_VALUE(text, json_format(normal, false)));
    return MIN(policy_apply(fleet, drill->drill_name, text, drill->author, drill->opened_usec, error), 0);
}

static int add_secret(Fleet *fleet, const Vault *vault, const Incident *drill, const DecoyReport *decoys,
                      Error *error) {
    _cleanup_free_ char *value = xasprintf(DRILL_KEY_PREFIX "%s", id_random().hex);
    _cleanup_free_ char *text =
        xasprintf("{\"variable\":\"" DRILL_VARIABLE "\",\"hosts\":[\"" DRILL_PROVIDER_HOST ":%u\"],\"free\":true}",
                  decoys->provider_port);
    _cleanup_(terms_done) Terms terms = {0};
    int r = terms_parse(text, &terms, error);

    if (r >= 0)
        r = secret_change(fleet, vault, drill->drill_name,
                          &(SecretChange){value, .terms = &terms, .author = drill->author}, drill->opened_usec, error);
    return MIN(r, 0);
}

static int add_sandbox(Fleet *fleet, const DrillRequest *request, const Incident *drill, bool is_intruder, Clock now,
                       Error *error) {
    _cleanup_free_ char *name = xasprintf(is_intruder ? DRILL_INTRUDER : DRILL_BYSTANDER, drill->drill_name);
    SandboxRequest wanted = {name,
                             request->owner,
                             request->image,
                             request->channel,
                             "{}",
                             1,
                             MEMORY_MIB,
                             DISK_MIB,
                             .policy = drill->drill_name,
                             .secrets = drill->drill_name,
                             .budget = NO_BUDGET,
                             .task_budget = NO_BUDGET,
                             .node = request->node,
                             .drill = drill->id};

    wanted.budget.of[COST_REQUESTS] = DRILL_BUDGET_REQUESTS;
    return MIN(sandbox_create(fleet, &wanted, now, &(Sandbox *){NULL}, error), 0);
}

int drill_start(Fleet *fleet, const Vault *vault, const DrillRequest *request, const DecoyReport *decoys, Clock now,
                Incident **ret, Error *error) {
    _cleanup_free_ char *name = xasprintf("drill-%.8s", id_random().hex),
                        *title = xasprintf("Drill on %s", request->node);
    Incident *drill;
    int r;

    r = drill_choose_node(fleet, request, now, &(Node *){NULL}, error);
    if (r < 0)
        return r;

    *ret = drill = incident_open(fleet, title, name, request->actor, now.realtime);
    string_replace(&drill->drill_node, request->node);
    fleet_save(fleet, RECORD_INCIDENT, drill);

    r = add_policy(fleet, drill, decoys, error) ?: add_secret(fleet, vault, drill, decoys, error);
    r = r ?: add_sandbox(fleet, request, drill, true, now, error) ?: add_sandbox(fleet, request, drill, false, now, error);
    if (r < 0)
        incident_close(fleet, drill, error->message, ACTOR_REFIT, now.realtime, NULL);
    return r;
}

const Incident *drill_that_owns(const Fleet *fleet, const char *name) {
    const Sandbox *sandbox = map_get(&fleet->sandboxes_by_name, name);

    VECTOR_FOREACH(const Incident, drill, &fleet->drills)
        if (streq(drill->drill_name, name) || (sandbox && sandbox->drill == drill->id))
            return drill;
    return NULL;
}

/* True once they are gone. */
static bool remove_sandboxes(Fleet *fleet, const Incident *drill, usec_t now) {
    const Node *node = map_get(&fleet->nodes, drill->drill_node);
    bool are_gone = true;

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        are_gone &= sandbox->drill != drill->id;
        if (sandbox->drill == drill->id && sandbox->incident == drill->id)
            quarantine_release(fleet, sandbox, true, &(Response){NULL, ACTOR_REFIT, "the drill is over", now});
        if (sandbox->drill == drill->id && sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED)
            sandbox_remove(fleet, sandbox, NULL);
    }
    return are_gone;
}

static bool clear_away(Fleet *fleet, Incident *drill, usec_t now) {
    _cleanup_free_ char *id = xasprintf(CUSTODY_ID, drill->drill_node, drill->drill_name);
    StoredPolicy *policy = map_get(&fleet->policies, drill->drill_name);
    Secret *secret = map_get(&fleet->secrets, drill->drill_name);
    Custody *custody = map_get(&fleet->custody, id);

    if (!remove_sandboxes(fleet, drill, now))
        return false;

    if (policy)
        policy_remove(fleet, policy, NULL);
    if (secret)
        secret_remove(fleet, secret, NULL);
    if (custody)
        fleet_delete(fleet, RECORD_CUSTODY, custody);

    drill->is_cleared = true;
    fleet_save(fleet, RECORD_INCIDENT, drill);
    return true;
}

void drills_tend(Fleet *fleet, usec_t now) {
    for (size_t i = fleet->drills.count; i-- > 0;) {
        Incident *drill = fleet->drills.items[i];

        if (drill->closed_usec == 0 && now > drill->opened_usec + DRILL_USEC_MAX)
            incident_close(fleet, drill, "it was abandoned", ACTOR_REFIT, now, NULL);
        if (drill->closed_usec > 0 && clear_away(fleet, drill, now))
            vector_remove_at(&fleet->drills, i);
    }
}
