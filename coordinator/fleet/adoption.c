#include "coordinator/fleet/adoption.h"

#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/reports.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/journal/alarms.h"
#include "coordinator/journal/audit.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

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

/* It moved there after the backup that the coordinator was restored from. */
static void follow_relocation(Fleet *fleet, Sandbox *sandbox, Node *node, const SandboxSpec *stray) {
    if (node->restored_usec == 0 || stray->relocation <= sandbox->order.relocation || sandbox->progress.has_slot ||
        sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return;

    order_adopt(sandbox, stray);
    sandbox_await_report(sandbox);
    sandbox_place_anew(fleet, sandbox, node);
    relocation_note_arrival(fleet, sandbox);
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
        .machine = machine_settings_from_message(stray),
    };
    Sandbox *sandbox;

    if (link_find_bad_spec_field(stray) || (!isempty(stray->workload) && !json_is_object(workload)))
        return error_set(error, -EBADMSG, "its report on a sandbox that only it knows is out of bounds");
    if (!knows_kernel(fleet, node, stray->kernel, now))
        return 0;

    sandbox = map_get(&fleet->sandboxes, stray->id);
    if (sandbox)
        follow_relocation(fleet, sandbox, node, stray);
    if (sandbox || sorted_map_get(&fleet->sandboxes_by_name, stray->id) ||
        MAX(node->sandboxes.count, node->adoptions) >= NODE_SANDBOXES_MAX)
        return 0;

    node->adoptions++;
    sandbox =
        sandbox_make_record(stray->id, sorted_map_get(&fleet->sandboxes_by_name, stray->name) ? stray->id : stray->name,
                            node, MAX(now, node->restored_usec + 1));
    sandbox_set_workload(sandbox, stray->workload);
    order_adopt(sandbox, stray);

    /* A budget that the node does not know allows nothing. */
    if (stray->allowance) {
        profile.budget = cost_from_message(stray->allowance->budget);
        profile.task_budget = cost_from_message(stray->allowance->task_budget);
    }
    sandbox_set_profile(fleet, sandbox, &profile);
    fleet_add(fleet, RECORD_SANDBOX, sandbox);

    subject = xasprintf("sandbox %s", sandbox->name);
    detail = xasprintf("from node %s", node->name);
    audit_add(fleet,
              &(AuditEntry){
                  .actor = ACTOR_REFIT,
                  .action = "adopt",
                  .subject = subject,
                  .detail = detail,
              },
              now);
    if (!streq(sandbox->name, stray->name)) {
        _cleanup_free_ char *clash = xasprintf("it was called %s, and another sandbox has that name", stray->name);

        alarm_raise(fleet, ALARM_NAME_CLASH, subject, clash, now);
    }
    return 0;
}

bool sandbox_awaits_kernel(Fleet *fleet, const Sandbox *sandbox, const SandboxReport *report, usec_t now) {
    return digest_is_valid(report->kernel) && !knows_kernel(fleet, sandbox->placement.node, report->kernel, now);
}
