#include "coordinator/fleet/adoption.h"

#include "coordinator/fleet/alarms.h"
#include "coordinator/fleet/audit.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/profiles.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"

/* No token and no image can have these names. */
#define ADOPTED_OWNER "(adopted)"
#define UNKNOWN_IMAGE "(unknown)"

static bool knows_kernel(Fleet *fleet, Node *node, const char *kernel, usec_t now) {
    _cleanup_free_ char *subject = NULL, *detail = NULL;

    if (map_get(&fleet->kernels, kernel))
        return true;
    if (TAKE_VALUE(node->has_unknown_kernel, true))
        return false;

    subject = xasprintf("node %s", node->name);
    detail = xasprintf("it runs kernel " DIGEST_SHORT ", which this coordinator lacks; publish that again", kernel);
    alarm_raise(fleet, ALARM_UNKNOWN_KERNEL, subject, detail, now);
    return false;
}

static const char *find_image(const Fleet *fleet, const char *digest) {
    MAP_FOREACH(const Image, image, &fleet->images)
        if (streq(image->digest, digest))
            return image->name;
    return UNKNOWN_IMAGE;
}

static const char *find_policy(const Fleet *fleet, const char *digest) {
    MAP_FOREACH(const StoredPolicy, policy, &fleet->policies)
        if (streq(policy->digest, digest))
            return policy->name;
    return "";
}

int sandbox_adopt(Fleet *fleet, Node *node, const SandboxSpec *stray, usec_t now, Error *error) {
    _cleanup_json_ json_t *workload = json_loads(stray->workload, 0, NULL);
    _cleanup_free_ char *subject = NULL, *detail = NULL;
    Profile profile = {
        .id = "",
        .owner = ADOPTED_OWNER,
        .channel = DEFAULT_CHANNEL,
        .image = find_image(fleet, stray->image),
        .image_digest = stray->image,
        .policy = find_policy(fleet, stray->policy),
        .secrets = "",
        .cpus = stray->cpus,
        .memory_mib = stray->memory_mib,
        .disk_mib = stray->disk_mib,
    };
    Sandbox *sandbox;

    if (link_find_bad_spec_field(stray) || (!isempty(stray->workload) && !json_is_object(workload)))
        return error_set(error, -EBADMSG, "its report on a sandbox that only it knows is out of bounds");
    if (!knows_kernel(fleet, node, stray->kernel, now) || map_get(&fleet->sandboxes, stray->id) ||
        map_get(&fleet->sandboxes_by_name, stray->id) ||
        MAX(node->sandboxes.count, node->adoptions) >= NODE_SANDBOXES_MAX)
        return 0;

    node->adoptions++;
    sandbox = record_new(RECORD_SANDBOX);
    STRING_COPY(sandbox->id, stray->id);
    string_replace(&sandbox->name, map_get(&fleet->sandboxes_by_name, stray->name) ? stray->id : stray->name);
    shared_text_replace(&sandbox->node, node->name);
    shared_text_replace(&sandbox->labels, "{}");
    shared_text_replace(&sandbox->workload, stray->workload);
    shared_text_replace(&sandbox->ordered_kernel, stray->kernel);
    shared_text_replace(&sandbox->possible_kernels, stray->kernel);
    shared_text_replace(&sandbox->last_kernel, stray->kernel);

    /* A budget that the node does not know allows nothing. */
    if (stray->allowance) {
        profile.budget = cost_from_message(stray->allowance->budget);
        profile.task_budget = cost_from_message(stray->allowance->task_budget);
    }
    sandbox_set_profile(fleet, sandbox, &profile);

    sandbox->created_usec = now;
    sandbox->goal = stray->goal;
    sandbox->move = stray->move;
    sandbox->drain_usec = stray->drain_usec;
    fleet_add(fleet, RECORD_SANDBOX, sandbox);

    subject = xasprintf("sandbox %s", sandbox->name);
    detail = xasprintf("from node %s", node->name);
    audit_add(fleet, &(Deed){ACTOR_REFIT, "adopt", subject, detail}, now);
    if (!streq(sandbox->name, stray->name)) {
        _cleanup_free_ char *clash = xasprintf("it was called %s, and another sandbox has that name", stray->name);

        alarm_raise(fleet, ALARM_NAME_CLASH, subject, clash, now);
    }
    return 0;
}

bool sandbox_awaits_kernel(Fleet *fleet, const Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    return digest_is_valid(report->kernel) && !knows_kernel(fleet, sandbox->home, report->kernel, now);
}

void sandbox_catch_up(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report) {
    bool is_stopped =
        report->state == SANDBOX_REPORT__STATE__STOPPED || report->state == SANDBOX_REPORT__STATE__STOPPING;
    bool is_ahead = report->move > sandbox->move && report->move < INT64_MAX;
    bool was_stopped = report->move == sandbox->move && report->state == SANDBOX_REPORT__STATE__STOPPED &&
                       sandbox->goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox->incident == 0;

    if (!is_ahead && !was_stopped)
        return;

    if (!isempty(report->kernel))
        shared_text_replace(&sandbox->ordered_kernel, report->kernel);
    if (sandbox->goal != SANDBOX_SPEC__GOAL__REMOVED)
        sandbox->goal = is_stopped ? SANDBOX_SPEC__GOAL__STOPPED : SANDBOX_SPEC__GOAL__RUNNING;
    sandbox->move = report->move;
    sandbox->is_parked = false;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}
