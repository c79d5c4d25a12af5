/* Each node knows when the first of its sandboxes is due, so only those nodes are looked through that have one. */
#include "coordinator/fleet/expiry.h"

#include "coordinator/fleet/notices.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/journal/audit.h"

#define EXPIRIES_AT_ONCE 256
#define LOOK_USEC (50 * USEC_PER_MSEC)
#define RETRY_USEC USEC_PER_SEC

/* Its time stays up until it is at rest, because a pause may have to wait, or may fail. It is then stopped instead. */
static void bring_to_rest(Fleet *fleet, const Caller *timer, Sandbox *sandbox, usec_t now) {
    SandboxReport__State state = sandbox_state(sandbox);
    bool can_pause = sandbox->settings.profile->expiry == EXPIRY_PAUSES && state != SANDBOX_REPORT__STATE__FAILED &&
                     sandbox->reported.carry != SANDBOX_REPORT__CARRY__NOT_PAUSED &&
                     node_can_save(sandbox->placement.node);

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING)
        (can_pause ? sandbox_pause : sandbox_stop)(fleet, timer, sandbox, NULL);
    else if (!sandbox_is_in_transit(sandbox) && !sandbox->order.is_parked && !sandbox_in_quarantine(sandbox) &&
             (sandbox->order.goal == SANDBOX_SPEC__GOAL__STOPPED || state == SANDBOX_REPORT__STATE__PAUSED)) {
        sandbox_set_lifetime(sandbox, 0, now);
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    }
}

static void expire(Fleet *fleet, Sandbox *sandbox, usec_t now) {
    Expiry expiry = sandbox->settings.profile->expiry;
    bool runs = sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING;
    Caller timer = caller_system(ACTOR_REFIT);

    timer.action = "expire";
    timer.detail = "its time to live is over";
    if (expiry == EXPIRY_REMOVES_RUNNING ? !runs : expiry != EXPIRY_REMOVES)
        bring_to_rest(fleet, &timer, sandbox, now);
    else if (sandbox_remove(fleet, &timer, sandbox, NULL) >= 0)
        notice_add(fleet, sandbox, EVENT_EXPIRED, timer.detail, now);
}

static void tend(Fleet *fleet, Sandbox *sandbox, usec_t now) {
    if (sandbox->settings.held_until_usec > 0 && sandbox->settings.held_until_usec <= now) {
        sandbox_set_hold(sandbox, 0, now);
        fleet_save(fleet, RECORD_SANDBOX, sandbox);
    }
    if (sandbox_has_expired(sandbox, now) && sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
        expire(fleet, sandbox, now);
}

/* Gives how many were due. */
static size_t tend_node(Fleet *fleet, Node *node, usec_t now) {
    usec_t next = UINT64_MAX;
    size_t count = 0;

    MAP_FOREACH(Sandbox, sandbox, &node->sandboxes) {
        if (sandbox_next_expiry(sandbox) <= now) {
            tend(fleet, sandbox, now);
            count++;
        }
        next = MIN(next, sandbox_next_expiry(sandbox));
    }

    node->next_expiry_usec = next > now ? next : now + RETRY_USEC;
    return count;
}

void sandboxes_expire(Fleet *fleet, usec_t now) {
    usec_t next = UINT64_MAX;
    size_t count = 0;

    if (now < fleet->next_expiry_usec)
        return;

    /* It goes on from where it stopped, so that sandboxes which stay due cannot hold up the other nodes'. */
    for (size_t left = fleet->nodes.count; left > 0; left--) {
        Node *node = fleet->nodes.entries[fleet->expiry_cursor++ % fleet->nodes.count].value;

        count += node->next_expiry_usec <= now ? tend_node(fleet, node, now) : 0;
        next = MIN(next, node->next_expiry_usec);
        if (count >= EXPIRIES_AT_ONCE)
            return;
    }
    fleet->next_expiry_usec = MAX(next, now + LOOK_USEC);
}
