#include "coordinator/link/tasks.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define REPEAT_USEC USEC_PER_SEC
#define NODE_PATIENCE_USEC USEC_PER_MINUTE
#define SIGNALS_REMEMBERED 4

/* The guest ends a task whose time is up, but a guest need not be honest, or answer at all. */
#define TIMEOUT_GRACE_USEC (2 * USEC_PER_SEC)
#define UNCONFIRMED_TIMEOUT_TEXT "the command ran out of time; the sandbox does not answer, and kills it when it does"

struct Task {
    Tasks *tasks;
    TaskClient client;
    TaskFeeder feeder;
    Id id, sandbox;
    TaskSpec *spec;
    Digest token_hash;

    Id boot; /* empty while it is certain not to have started */
    Id refusing_boot;
    unsigned unanswered_starts;
    bool stalled, has_changed;
    usec_t started_usec;    /* 0 until the guest has said so */
    usec_t timed_from_usec; /* when it started, or while that is unknown, when `boot` was first asked to start it */
    usec_t sent_usec, idle_usec, stalled_usec;
    uint64_t offsets[2];

    Buffer input; /* what the process has not taken yet */
    uint64_t input_offset;
    size_t input_sent;
    bool input_ends;

    TaskSignal signals[SIGNALS_REMEMBERED];
    uint64_t signal_count;
    unsigned rows, columns;
};

static Fleet *fleet_of(const Task *task) {
    return task->tasks->hub->fleet;
}

static Sandbox *sandbox_of(const Task *task) {
    return map_get(&fleet_of(task)->sandboxes, task->sandbox.hex);
}

static bool send_relay(Task *task, TaskRequest *request) {
    const Sandbox *sandbox = sandbox_of(task);
    ToNode message = TO_NODE__INIT;
    Relay relay = RELAY__INIT;

    request->id = task->id.hex;
    relay.sandbox = task->sandbox.hex;
    relay.boot = task->boot.hex;
    relay.request = request;
    message.relay = &relay;
    return sandbox && !isempty(task->boot.hex) && hub_send_at_once(task->tasks->hub, sandbox->placement.node, &message);
}

static void send_request(Task *task) {
    size_t end = task->started_usec > 0 ? MIN(task->input.size, TASK_WINDOW) : 0;
    TaskSignal *signals[SIGNALS_REMEMBERED];
    TaskRequest request = TASK_REQUEST__INIT;

    request.start = task->started_usec > 0 ? NULL : task->spec;
    request.stdout_offset = task->offsets[0];
    request.stderr_offset = task->offsets[1];
    request.rows = task->rows;
    request.columns = task->columns;

    request.stdin_offset = task->input_offset + task->input_sent;
    request.stdin_data = (ProtobufCBinaryData){.len = end - task->input_sent,
                                               .data = (uint8_t *)buffer_text(&task->input) + task->input_sent};
    request.stdin_ends = task->input_ends && end == task->input.size;
    task->input_sent = end;

    request.signals = signals;
    for (uint64_t i = task->signal_count - MIN(task->signal_count, SIGNALS_REMEMBERED); i < task->signal_count; i++)
        signals[request.n_signals++] = &task->signals[i % SIGNALS_REMEMBERED];

    task->has_changed = false;
    task->sent_usec = now_monotonic();
    task->unanswered_starts += send_relay(task, &request) && request.start;
}

void task_cancel(Task *task) {
    if (!isempty(task->boot.hex))
        releases_add(&task->tasks->releases, task->tasks->hub, &task->sandbox, &task->boot, &task->id);
    if (task->feeder.on_gone)
        task->feeder.on_gone(task->feeder.userdata);

    map_remove(&task->tasks->all, task->id.hex);
    message_free(task->spec);
    buffer_done(&task->input);
    free(task);
}

static void end_task(Task *task, int result, const char *error) {
    TaskClient client = task->client;

    task_cancel(task);
    client.on_end(result, error, client.userdata);
}

static void note_change(Task *task) {
    task->has_changed = true;
    task->tasks->hub->on_wants_flush(task->tasks->hub->userdata);
}

bool task_set_feeder(Task *task, const TaskFeeder *feeder) {
    if (feeder && (task->feeder.on_gone || task->input_ends))
        return false;

    task->feeder = feeder ? *feeder : (TaskFeeder){0};
    return true;
}

size_t task_write(Task *task, const void *data, size_t size) {
    size = MIN(size, task->input.limit - task->input.size);
    buffer_append(&task->input, data, size);

    /* While some is on its way, the rest gathers until that is acknowledged. */
    if (size > 0 && task->input_sent == 0)
        note_change(task);
    return size;
}

void task_end_input(Task *task) {
    task->input_ends = true;
    note_change(task);
}

void task_signal(Task *task, const Caller *caller, unsigned number) {
    TaskSignal *signal = &task->signals[task->signal_count++ % SIGNALS_REMEMBERED];
    const Sandbox *sandbox = sandbox_of(task);

    task_signal__init(signal);
    signal->sequence = task->signal_count;
    signal->number = number;
    if (sandbox)
        caller_audit(fleet_of(task), caller, sandbox->name);
    note_change(task);
}

void task_resize(Task *task, unsigned rows, unsigned columns) {
    task->rows = rows;
    task->columns = columns;
    note_change(task);
}

void task_resume(Task *task) {
    if (!TAKE_VALUE(task->stalled, false))
        return;

    task->stalled_usec = now_monotonic();
    note_change(task);
}

static bool take_input_acknowledgement(Task *task, uint64_t offset) {
    uint64_t taken = offset - task->input_offset;

    if (offset <= task->input_offset || taken > task->input.size)
        return false;

    buffer_consume(&task->input, taken);
    task->input_offset = offset;
    task->input_sent -= MIN(task->input_sent, taken);
    if (task->feeder.on_room)
        task->feeder.on_room(task->feeder.userdata);
    return true;
}

/* False if the reply is stale, or the client has no room: what is not taken is not acknowledged, and the guest
 * keeps it. */
static bool take_output(Task *task, const TaskReply *reply) {
    const ProtobufCBinaryData *streams[] = {&reply->stdout_data, &reply->stderr_data};
    const TaskClient *client = &task->client;

    if (reply->stdout_offset != task->offsets[0] || reply->stderr_offset != task->offsets[1])
        return false;

    task->stalled = client->has_room && !client->has_room(client->userdata);
    for (size_t i = 0; !task->stalled && i < ELEMENTSOF(streams); i++) {
        if (streams[i]->len > 0 && client->on_output)
            client->on_output(i == 1, streams[i]->data, streams[i]->len, client->userdata);
        task->offsets[i] += streams[i]->len;
    }
    return !task->stalled;
}

static int result_of(const Task *task, const TaskReply *reply) {
    if (!isempty(reply->error))
        return -(int)(reply->error_number > 0 ? MIN(reply->error_number, 255) : EIO);
    if (task->spec->kind == TASK_SPEC__KIND__LOGS && reply->exit_status == 0 && !reply->tells_job_state)
        return -ENODATA;
    return (int)MIN(reply->exit_status, 255);
}

static void take_progress(Task *task, const TaskReply *reply) {
    bool is_new = task->started_usec == 0, is_taken;

    if (is_new)
        task->started_usec = task->timed_from_usec = now_monotonic();
    is_new |= take_input_acknowledgement(task, reply->stdin_offset);
    is_taken = take_output(task, reply);

    if (is_taken && reply->state == TASK_REPLY__STATE__EXITED)
        end_task(task, result_of(task, reply), reply->error);
    else if (is_new || (is_taken && reply->stdout_data.len + reply->stderr_data.len > 0))
        send_request(task);
}

/* `sandbox` is NULL once its record has gone. */
static const char *describe_removal(const Sandbox *sandbox) {
    if (sandbox && sandbox_has_expired(sandbox, now_realtime()))
        return "the sandbox was removed, because its time to live is over";
    return "the sandbox was removed";
}

static void end_lost_task(Task *task, const TaskReply *reply) {
    const Sandbox *sandbox = sandbox_of(task);
    _cleanup_free_ char *order = order_describe(fleet_of(task), sandbox);
    _cleanup_free_ char *cut_off = xasprintf(TASK_CUT_OFF_TEXT ": %s", order);

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        end_task(task, -ECANCELED, describe_removal(sandbox));
    else
        end_task(task, -ECANCELED, streq(reply->error, TASK_CUT_OFF_TEXT) ? cut_off : TASK_INTERRUPTED_TEXT);
}

/* Only when every request to start it has been turned down is it known not to be running. */
static void take_refusal(Task *task, const TaskReply *reply) {
    if (task->started_usec == 0 && task->unanswered_starts > 0 && --task->unanswered_starts == 0) {
        task->refusing_boot = TAKE_STRUCT(task->boot);
        task->sent_usec = now_monotonic();
    } else if (reply->state == TASK_REPLY__STATE__LOST)
        end_lost_task(task, reply);
}

void tasks_take_relay(Tasks *tasks, const Node *node, const Relay *relay) {
    const TaskReply *reply = relay->reply;
    Task *task = reply ? map_get(&tasks->all, reply->id) : NULL;

    releases_take_relay(&tasks->releases, node, relay);
    if (!task || isempty(task->boot.hex) || !streq(relay->sandbox, task->sandbox.hex) ||
        !streq(relay->boot, task->boot.hex) || !map_get(&node->sandboxes, task->sandbox.hex))
        return;

    if (reply->state == TASK_REPLY__STATE__RUNNING || reply->state == TASK_REPLY__STATE__EXITED)
        take_progress(task, reply);
    else
        take_refusal(task, reply);
}

/* A client that was slow to read has held up the guest's own word, so the grace counts from when it caught up. */
static bool is_overdue(const Task *task, usec_t now) {
    usec_t deadline = task->timed_from_usec + task->spec->timeout_usec;

    return task->spec->timeout_usec > 0 && !isempty(task->boot.hex) && !task->stalled &&
           now > MAX(deadline, task->stalled_usec) + TIMEOUT_GRACE_USEC;
}

/* Why the task can never finish, or NULL. */
static const char *find_obstacle(const Task *task, const Sandbox *sandbox, usec_t now) {
    if (!token_hash_is_live(fleet_of(task), &task->token_hash))
        return TASK_TOKEN_ENDED_TEXT;
    if (!sandbox || (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED && isempty(task->boot.hex)))
        return describe_removal(sandbox);
    if (sandbox_in_quarantine(sandbox))
        return "the sandbox was put in quarantine";
    if (now > sandbox->placement.node->heard_usec + NODE_PATIENCE_USEC)
        return "the sandbox's node has been silent for a minute";
    if (!isempty(task->boot.hex))
        return NULL;
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox_state(sandbox) == SANDBOX_REPORT__STATE__FAILED)
        return "the sandbox stopped before the command could start";
    return NULL;
}

/* One that only watches or signals may also reach a guest that is draining. */
static bool may_start(const Task *task, const Sandbox *sandbox) {
    bool is_about_a_job = task->spec->kind >= TASK_SPEC__KIND__LOGS && task->spec->kind <= TASK_SPEC__KIND__SIGNAL;

    return !isempty(sandbox->reported.boot) &&
           (sandbox_state(sandbox) == SANDBOX_REPORT__STATE__RUNNING ||
            (is_about_a_job && sandbox_state(sandbox) == SANDBOX_REPORT__STATE__SWAPPING));
}

static void advance(Task *task, usec_t now) {
    const Sandbox *sandbox = sandbox_of(task);
    const char *obstacle = find_obstacle(task, sandbox, now);
    bool is_due = now >= task->sent_usec + REPEAT_USEC;

    if (obstacle) {
        end_task(task, -ECANCELED, obstacle);
        return;
    }
    if (is_overdue(task, now)) {
        end_task(task, -ETIMEDOUT, UNCONFIRMED_TIMEOUT_TEXT);
        return;
    }

    if (task->feeder.on_refused && !token_hash_is_live(fleet_of(task), &task->feeder.token_hash)) {
        TaskFeeder feeder = TAKE_STRUCT(task->feeder);

        feeder.on_refused(feeder.userdata);
    }

    if (isempty(task->boot.hex) && may_start(task, sandbox) &&
        (is_due || !streq(sandbox->reported.boot, task->refusing_boot.hex))) {
        STRING_COPY(task->boot.hex, sandbox->reported.boot);
        task->timed_from_usec = now;
        is_due = true;
    }

    if (is_due)
        task->input_sent = 0;
    if (!isempty(task->boot.hex) && (is_due || (task->has_changed && task->started_usec > 0)))
        send_request(task);

    if (task->client.on_idle && now >= task->idle_usec + 2 * REPEAT_USEC) {
        task->idle_usec = now;
        task->client.on_idle(task->client.userdata);
    }
}

void tasks_advance(Tasks *tasks) {
    usec_t now = now_monotonic();

    /* Backwards, because one may end: the last entry then takes its place. */
    for (size_t i = tasks->all.count; i-- > 0;)
        advance(tasks->all.entries[i].value, now);
    releases_advance(&tasks->releases, tasks->hub, now);
}

static bool only_watches(const TaskSpec *spec) {
    return spec->kind == TASK_SPEC__KIND__LOGS || spec->kind == TASK_SPEC__KIND__FOLLOW ||
           spec->kind == TASK_SPEC__KIND__WAIT;
}

int task_start(Tasks *tasks, const Caller *caller, const Sandbox *sandbox, const TaskSpec *spec,
               const TaskClient *client, Task **ret, Error *error) {
    Task *task;
    int r;

    r = sandbox_check_task(tasks->hub->fleet, caller, sandbox, error);
    if (r < 0)
        return r;

    if (tasks->all.count >= TASKS_IN_ALL_MAX)
        return error_set(error, -EBUSY, "%d commands are running, which is the limit", TASKS_IN_ALL_MAX);

    /* It is audited at its start, since it may do anything before it fails. */
    if (!only_watches(spec))
        caller_audit(tasks->hub->fleet, caller, sandbox->name);

    task = new0(Task);
    *task = (Task){
        .tasks = tasks,
        .client = *client,
        .id = id_random(),
        .spec = message_clone(spec),
        .token_hash = caller->token_hash,
        .idle_usec = now_monotonic(),
        .input = BUFFER(2 * TASK_WINDOW),
    };
    STRING_COPY(task->sandbox.hex, sandbox->id);
    map_put(&tasks->all, task->id.hex, task);
    note_change(task);

    *ret = task;
    return 0;
}

int task_find(const Tasks *tasks, const Caller *caller, const Sandbox *sandbox, const char *id, Task **ret,
              Error *error) {
    Task *task = map_get(&tasks->all, id);
    int r;

    r = caller_check(caller, MAY_RUN, error);
    if (r < 0)
        return r;

    if (!task || !streq(task->sandbox.hex, sandbox->id) || !caller_sees(caller, sandbox_owner(sandbox)))
        return error_set(error, -ENOENT, "task %.64s is not running attached", id);

    *ret = task;
    return 0;
}

const char *task_id(const Task *task) {
    return task->id.hex;
}
