#include "coordinator/incident/targets.h"

#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/selector.h"
#include "coordinator/incident/incidents.h"
#include "coordinator/incident/quarantine.h"
#include "lib/base/text.h"

void targets_done(Targets *targets) {
    vector_done(&targets->sandboxes);
}

static bool is_named(const Sandbox *sandbox, const QuarantineRequest *request, const Sandbox *named) {
    return (!named || sandbox == named) && (!request->node || streq(sandbox->placement.node_name, request->node)) &&
           (!request->selector || selector_matches(request->selector, sandbox->settings.labels)) &&
           sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED;
}

static int find_targets(const Fleet *fleet, const Caller *caller, const QuarantineRequest *request, bool is_release,
                        Targets *targets, Error *error) {
    int ways = (request->sandbox != NULL) + (request->selector != NULL) + (request->node != NULL);
    bool by_incident = is_release && request->incident > 0;
    Sandbox *named = NULL;
    int r;

    if (ways > 1 || (ways == 0 && !by_incident))
        return error_set(error, -EINVAL, "name one of a sandbox, a selector and a node");
    if (request->selector && selector_check(request->selector, error) < 0)
        return -EINVAL;
    if (request->node && node_find(fleet, request->node, &targets->node, error) < 0)
        return -ENOENT;

    if (request->sandbox) {
        r = sandbox_find(fleet, caller, request->sandbox, &named, error);
        if (r < 0)
            return r;
    }

    MAP_FOREACH(Sandbox, sandbox, is_release ? &fleet->quarantined : &fleet->sandboxes)
        if (is_named(sandbox, request, named) && (!by_incident || sandbox_incident(sandbox) == request->incident))
            vector_push(&targets->sandboxes, sandbox);

    if (targets->sandboxes.count == 0 && !targets->node)
        return error_set(error, -ENOENT, "no sandbox%s matches; see `refit sandbox list`",
                         is_release ? " in quarantine" : "");
    return 0;
}

/* The open incident that holds them all already, or 0. */
static uint64_t find_shared_incident(const Fleet *fleet, const Targets *targets) {
    uint64_t id = targets->node ? 0 : sandbox_incident(targets->sandboxes.items[0]);
    const Incident *incident = id > 0 ? fleet->incidents.items[id - 1] : NULL;

    VECTOR_FOREACH(const Sandbox, sandbox, &targets->sandboxes)
        if (sandbox_incident(sandbox) != id)
            return 0;
    return incident && incident->closed_usec == 0 ? id : 0;
}

/* Whatever is filed under a drill is released and removed when that ends. */
static int check_drill(const Targets *targets, Error *error) {
    bool is_own = !targets->node;

    if (!targets->incident || !incident_is_drill(targets->incident))
        return 0;

    VECTOR_FOREACH(const Sandbox, sandbox, &targets->sandboxes)
        is_own &= sandbox->drill == targets->incident->id;
    return is_own ? 0 : error_set(error, -EINVAL, "a drill may quarantine only its own sandboxes");
}

static Incident *open_incident(Fleet *fleet, const Caller *caller, const QuarantineRequest *request, usec_t now) {
    const char *target = text_or(request->sandbox, text_or(request->selector, request->node));
    _cleanup_free_ char *title = xasprintf("Quarantine of %.200s", target);

    return incident_add(fleet, text_or(request->reason, title), NULL, caller->name, now);
}

int targets_quarantine(Fleet *fleet, const Caller *caller, const QuarantineRequest *request, Targets *targets,
                       Error *error) {
    Clock now = fleet_now(fleet);
    Response response = {.actor = caller->name, .reason = request->reason, .now = now.realtime};
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = find_targets(fleet, caller, request, false, targets, error);
    if (r < 0)
        return r;

    r = incident_choose(fleet, request->incident > 0 ? request->incident : find_shared_incident(fleet, targets),
                        &targets->incident, error);
    if (r < 0)
        return r;

    if (targets->node && targets->node->service == NODE_RETIRED)
        return error_set(error, -EBUSY, "node %s is retired, and its keys are refused already", request->node);

    r = check_drill(targets, error);
    if (r < 0)
        return r;

    if (!targets->incident)
        targets->incident = open_incident(fleet, caller, request, now.realtime);
    response.incident = targets->incident;

    if (targets->node) {
        targets->node_is_told =
            targets->node->peer && node_is_enrolled(targets->node) && !node_is_silent(targets->node, now);
        quarantine_node(fleet, targets->node, &response);
    }
    VECTOR_FOREACH(Sandbox, sandbox, &targets->sandboxes)
        quarantine_sandbox(fleet, sandbox, &response);
    return 0;
}

int targets_release(Fleet *fleet, const Caller *caller, const QuarantineRequest *request, Targets *targets,
                    Error *error) {
    const Response response = {.actor = caller->name, .reason = request->reason, .now = fleet_now(fleet).realtime};
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    r = find_targets(fleet, caller, request, true, targets, error);
    if (r < 0)
        return r;

    if (targets->node && !node_is_enrolled(targets->node))
        return error_set(error, -EBUSY, "node %s returns only with a new join token; see `refit node token`",
                         request->node);
    VECTOR_FOREACH(const Sandbox, sandbox, &targets->sandboxes)
        if (quarantine_check_release(fleet, sandbox, error) < 0)
            return -EBUSY;

    VECTOR_FOREACH(Sandbox, sandbox, &targets->sandboxes)
        quarantine_release(fleet, sandbox, request->stays_stopped, &response);
    return 0;
}
