#include "coordinator/link/tasks.h"

#include "common/digest.h"
#include "common/text.h"
#include "coordinator/fleet/sandboxes.h"

#define REPEAT_USEC USEC_PER_SEC
#define NODE_PATIENCE_USEC USEC_PER_MINUTE

struct Task {
    Tasks *tasks;
    TaskClient client;
    Id id, sandbox;
    Vector argv;

    Id boot; /* empty while it is certain not to have started */
    Id refusing_boot;
    unsigned unanswered_starts;
    bool started, stalled;
    uint64_t offsets[2];
    usec_t sent_usec, idle_usec;
};

static Sandbox *sandbox_of(const Task *task) {
    return map_get(&task->tasks->hub->fleet->sandboxes, task->sandbox.hex);
}

static Node *node_of(const Task *task, const Sandbox *sandbox) {
    return map_get(&task->tasks->hub->fleet->nodes, sandbox->node);
}

static void send_request(Task *task, bool release) {
    const Sandbox *sandbox = sandbox_of(task);
    TaskRequest request = TASK_REQUEST__INIT;
    Relay relay = RELAY__INIT;

    if (!sandbox || isempty(task->boot.hex))
        return;

    request.id = task->id.hex;
    request.argv = (char **)task->argv.items;
    request.n_argv = task->started || release ? 0 : task->argv.count;
    request.stdout_offset = task->offsets[0];
    request.stderr_offset = task->offsets[1];
    request.release = release;

    relay.sandbox = task->sandbox.hex;
    relay.boot = task->boot.hex;
    relay.request = &request;

    task->sent_usec = now_monotonic();
    task->unanswered_starts += hub_send_relay(task->tasks->hub, node_of(task, sandbox), &relay) && request.n_argv > 0;
}

void task_cancel(Task *task) {
    send_request(task, true);
    map_remove(&task->tasks->all, task->id.hex);
    strings_done(&task->argv);
    free(task);
}

static void end_task(Task *task, unsigned exit_status, const char *error) {
    TaskClient client = task->client;

    task_cancel(task);
    client.on_end(exit_status, error, client.userdata);
}

void task_resume(Task *task) {
    if (TAKE_VALUE(task->stalled, false))
        send_request(task, false);
}

static void take_output(Task *task, const TaskReply *reply) {
    const ProtobufCBinaryData *streams[] = {&reply->stdout_data, &reply->stderr_data};
    const TaskClient *client = &task->client;
    bool is_news = !TAKE_VALUE(task->started, true) || streams[0]->len > 0 || streams[1]->len > 0;

    if (reply->stdout_offset != task->offsets[0] || reply->stderr_offset != task->offsets[1])
        return;

    /* What is not taken is not acknowledged, and the guest keeps it. */
    task->stalled = !client->has_room(client->userdata);
    if (task->stalled)
        return;

    for (size_t i = 0; i < ELEMENTSOF(streams); i++) {
        if (streams[i]->len > 0)
            client->on_output(i == 1, streams[i]->data, streams[i]->len, client->userdata);
        task->offsets[i] += streams[i]->len;
    }

    if (reply->state == TASK_REPLY__STATE__EXITED)
        end_task(task, MIN(reply->exit_status, 255), NULL);
    else if (is_news)
        send_request(task, false);
}

/* Only when every request to start it has been turned down is it known not to be running. */
static void take_refusal(Task *task, const TaskReply *reply) {
    if (!task->started && task->unanswered_starts > 0 && --task->unanswered_starts == 0) {
        task->refusing_boot = TAKE_STRUCT(task->boot);
        task->sent_usec = now_monotonic();
    } else if (reply->state == TASK_REPLY__STATE__LOST)
        end_task(task, 0, "the sandbox stopped or rebooted before the command had finished");
}

void tasks_take_relay(Tasks *tasks, const Node *node, const Relay *relay) {
    const TaskReply *reply = relay->reply;
    Task *task = reply ? map_get(&tasks->all, reply->id) : NULL;

    if (!task || isempty(task->boot.hex) || !streq(relay->sandbox, task->sandbox.hex) ||
        !streq(relay->boot, task->boot.hex) || !map_get(&node->sandboxes, task->sandbox.hex))
        return;

    if (reply->state == TASK_REPLY__STATE__RUNNING || reply->state == TASK_REPLY__STATE__EXITED)
        take_output(task, reply);
    else
        take_refusal(task, reply);
}

/* NULL while there is hope. */
static const char *find_obstacle(const Task *task, const Sandbox *sandbox, usec_t now) {
    if (!sandbox)
        return "the sandbox was removed";
    if (now > node_of(task, sandbox)->heard_usec + NODE_PATIENCE_USEC)
        return "the sandbox's node has been silent for a minute";
    if (!isempty(task->boot.hex))
        return NULL;
    if (sandbox->goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return "the sandbox stopped before the command could start";
    return NULL;
}

static void advance(Task *task, usec_t now) {
    const Sandbox *sandbox = sandbox_of(task);
    const char *obstacle = find_obstacle(task, sandbox, now);
    bool is_due = now >= task->sent_usec + REPEAT_USEC;

    if (obstacle) {
        end_task(task, 0, obstacle);
        return;
    }

    if (isempty(task->boot.hex) && sandbox_state(sandbox) == SANDBOX_REPORT__STATE__RUNNING &&
        !isempty(sandbox->boot) && (is_due || !streq(sandbox->boot, task->refusing_boot.hex))) {
        STRING_COPY(task->boot.hex, sandbox->boot);
        is_due = true;
    }
    if (is_due)
        send_request(task, false);

    if (now >= task->idle_usec + 2 * REPEAT_USEC) {
        task->idle_usec = now;
        task->client.on_idle(task->client.userdata);
    }
}

void tasks_advance(Tasks *tasks) {
    usec_t now = now_monotonic();

    /* Backwards, because one may end: the last entry then takes its place. */
    for (size_t i = tasks->all.count; i-- > 0;)
        advance(tasks->all.entries[i].value, now);
}

Task *task_start(Tasks *tasks, const Sandbox *sandbox, const Vector *argv, const TaskClient *client) {
    Task *task = new0(Task);

    *task = (Task){tasks, *client, id_random(), .idle_usec = now_monotonic()};
    STRING_COPY(task->sandbox.hex, sandbox->id);
    strings_add_all(&task->argv, (const char *const *)argv->items);

    map_put(&tasks->all, task->id.hex, task);
    tasks->hub->on_wants_flush(tasks->hub->userdata);
    return task;
}
