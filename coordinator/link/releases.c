#include "coordinator/link/releases.h"

#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define REPEAT_USEC USEC_PER_SEC

/* Beyond this many, a release is sent once. If it is lost, the guest ends the task after TASK_ABANDONED_USEC. */
#define RELEASES_MAX 8192

typedef struct TaskRelease {
    Id sandbox, boot, task;
    usec_t added_usec, sent_usec;
} TaskRelease;

static void send_request(TaskRelease *release, Hub *hub, bool releases_task) {
    const Sandbox *sandbox = map_get(&hub->fleet->sandboxes, release->sandbox.hex);
    TaskRequest request = TASK_REQUEST__INIT;
    ToNode message = TO_NODE__INIT;
    Relay relay = RELAY__INIT;

    request.id = release->task.hex;
    request.release = releases_task;
    relay.sandbox = release->sandbox.hex;
    relay.boot = release->boot.hex;
    relay.request = &request;
    message.relay = &relay;
    if (sandbox)
        hub_send_at_once(hub, sandbox->placement.node, &message);
}

void releases_add(Releases *releases, Hub *hub, const Id *sandbox, const Id *boot, const Id *task) {
    usec_t now = now_monotonic();
    TaskRelease release = {.sandbox = *sandbox, .boot = *boot, .task = *task, .added_usec = now, .sent_usec = now};
    TaskRelease *kept;

    send_request(&release, hub, true);
    if (releases->all.count >= RELEASES_MAX)
        return;

    kept = xmemdup(&release, sizeof(release));
    map_put(&releases->all, kept->task.hex, kept);
}

void releases_take_relay(Releases *releases, const Node *node, const Relay *relay) {
    const TaskReply *reply = relay->reply;
    const TaskRelease *release = reply ? map_get(&releases->all, reply->id) : NULL;

    if (release && reply->state == TASK_REPLY__STATE__LOST && streq(relay->boot, release->boot.hex) &&
        map_get(&node->sandboxes, release->sandbox.hex))
        free(map_remove(&releases->all, reply->id));
}

static bool is_needless(const TaskRelease *release, const Fleet *fleet, usec_t now) {
    const Sandbox *sandbox = map_get(&fleet->sandboxes, release->sandbox.hex);

    return !sandbox || !streq(sandbox->reported.boot, release->boot.hex) ||
           now > release->added_usec + TASK_ABANDONED_USEC;
}

void releases_advance(Releases *releases, Hub *hub, usec_t now) {
    /* Backwards, because the last entry takes the place of one that is removed. */
    for (size_t i = releases->all.count; i-- > 0;) {
        TaskRelease *release = releases->all.entries[i].value;

        if (now < release->sent_usec + REPEAT_USEC)
            continue;
        if (is_needless(release, hub->fleet, now)) {
            free(map_remove(&releases->all, release->task.hex));
            continue;
        }

        release->sent_usec = now;
        send_request(release, hub, true);
        send_request(release, hub, false);
    }
}
