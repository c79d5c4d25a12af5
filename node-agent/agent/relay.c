#include "node-agent/agent/relay.h"

#include "lib/base/text.h"
#include "proto/guest-channel.h"

static void refuse_task(Reconciler *reconciler, const Relay *relay, TaskReply__State state, const char *error) {
    TaskReply reply = TASK_REPLY__INIT;
    Relay back = RELAY__INIT;

    reply.id = relay->request->id;
    reply.state = state;
    reply.error = (char *)error;
    back.sandbox = relay->sandbox;
    back.boot = relay->boot;
    back.reply = &reply;
    reconciler->send_relay(&back, reconciler->userdata);
}

/* An edge repeats a request that gets no answer, so that is how a task waits for a restore, or for news of a move. */
void relay_take(Reconciler *reconciler, const Relay *relay) {
    Sandbox *sandbox = map_get(&reconciler->sandboxes, relay->sandbox);
    TaskFate fate = sandbox ? sandbox_task_fate(sandbox, relay->boot) : TASKS_WAIT;
    const TaskRequest *request = relay->request;

    if (!request || (fate == TASKS_ARE_LOST && request->release))
        return;

    if (fate == TASKS_ARE_LOST) {
        bool was_cut_off = !isempty(relay->boot) && streq(relay->boot, sandbox->cut_off.hex);

        refuse_task(reconciler, relay, TASK_REPLY__STATE__LOST, was_cut_off ? TASK_CUT_OFF_TEXT : "");
    } else if (fate == TASKS_WAIT && request->start)
        refuse_task(reconciler, relay, TASK_REPLY__STATE__NOT_STARTED, "");
    else if (sandbox && sandbox->journal.transit == 0) {
        /* Before a start and after it, so that the task's tokens arrive first. */
        if (request->start)
            reconciler_connect(reconciler, sandbox);
        broker_control_take_request(&reconciler->broker, relay->sandbox, request);
        if (request->start)
            reconciler_connect(reconciler, sandbox);
        if (fate == TASKS_PASS)
            vm_send_task(sandbox->holder, request);
    }
}
