#include "coordinator/edges/whereabouts.h"

#include "coordinator/fleet/orders.h"
#include "lib/base/text.h"
#include "lib/edge/tasks.h"
#include "lib/link/link.h"

#define NODE_PATIENCE_USEC USEC_PER_MINUTE

static const char *find_loss(const Sandbox *sandbox, Clock now) {
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
        return "";
    return sandbox_has_expired(sandbox, now.realtime) ? TASK_REMOVED_TEXT ", because its time to live is over"
                                                      : TASK_REMOVED_TEXT;
}

static const char *find_obstacle(const Sandbox *sandbox, Clock now) {
    if (sandbox_in_quarantine(sandbox))
        return "the sandbox was put in quarantine";
    if (now.monotonic > sandbox->placement.node->heard_usec + NODE_PATIENCE_USEC)
        return "the sandbox's node has been silent for a minute";
    return "";
}

/* One that is paused for being idle is woken for a task. */
static const char *find_start_obstacle(const Sandbox *sandbox, Clock now) {
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED || sandbox_is_in_transit(sandbox))
        return find_loss(sandbox, now);

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED && !isempty(sandbox->reported.move_error))
        return sandbox->reported.move_error;
    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED)
        return profile_wakes(sandbox->settings.profile) ? "" : "the sandbox was paused before the command could start";

    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return "the sandbox stopped before the command could start";
    return "";
}

/* A guest that is draining still takes tasks, and turns them down once it is about to stop. */
static bool may_start(const Sandbox *sandbox) {
    SandboxReport__State state = sandbox_state(sandbox);

    if (sandbox_rests_for_transit(sandbox))
        return !isempty(sandbox->reported.kernel);
    return !isempty(sandbox->reported.boot) &&
           (state == SANDBOX_REPORT__STATE__RUNNING || state == SANDBOX_REPORT__STATE__SWAPPING);
}

Whereabouts *whereabouts_find(const Fleet *fleet, const char *id) {
    const Sandbox *sandbox = map_get(&fleet->sandboxes, id);
    _cleanup_free_ char *purpose = sandbox ? order_describe(fleet, sandbox) : NULL;
    Whereabouts whereabouts = WHEREABOUTS__INIT;
    Clock now = fleet_now(fleet);

    whereabouts.sandbox = (char *)id;
    whereabouts.obstacle = TASK_REMOVED_TEXT;
    if (!sandbox)
        return message_clone(&whereabouts);

    whereabouts.node = sandbox->placement.node->link_key;
    whereabouts.boot = (char *)sandbox->reported.boot;
    whereabouts.may_start = may_start(sandbox);
    whereabouts.obstacle = (char *)find_obstacle(sandbox, now);
    whereabouts.start_obstacle = (char *)find_start_obstacle(sandbox, now);
    whereabouts.loss = (char *)find_loss(sandbox, now);
    whereabouts.purpose = purpose;
    whereabouts.is_changing = sandbox_move_is_pending(sandbox) || sandbox_is_relocating(sandbox);
    whereabouts.revision = link_hash_message(&whereabouts) ^ sandbox->reported.hash;
    return message_clone(&whereabouts);
}
