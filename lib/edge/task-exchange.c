/* The edge's side of the exchange in proto/task.proto. */
#include "lib/base/text.h"
#include "lib/edge/task-record.h"
#include "lib/link/ticket.h"
#include "proto/guest-channel.h"

#define SWEEP_USEC (250 * USEC_PER_MSEC)
#define IDLE_CALL_USEC (2 * USEC_PER_SEC)

/* A request is repeated in case it was lost, and less often once its task has been quiet for a while. */
#define REPEAT_USEC USEC_PER_SEC
#define QUIET_REPEAT_USEC (4 * USEC_PER_SEC)
#define QUIET_USEC (30 * USEC_PER_SEC)

/* Beyond this many, a release is sent once. If it is lost, the guest ends the task after TASK_ABANDONED_USEC. */
#define RELEASES_MAX 8192

/* The first may still be an answer to the edge that had the task before. */
#define REPLIES_OUT_OF_STEP_MAX 3
#define OUT_OF_STEP_TEXT "its stream broke, and the sandbox no longer has the bytes that were on their way"

/* The guest ends a task whose time is up, but a guest need not be honest, or answer at all. */
#define TIMEOUT_GRACE_USEC (2 * USEC_PER_SEC)
#define UNCONFIRMED_TIMEOUT_TEXT "the command ran out of time; the sandbox does not answer, and kills it when it does"

static bool send_relay(Task *task, TaskRequest *request) {
    Relay relay = RELAY__INIT;

    request->id = task->id.hex;
    relay.sandbox = task->sandbox->id.hex;
    relay.boot = task->boot.hex;
    relay.request = request;
    relay.attachment = task->attachment;
    relay.ticket = message_bytes(&task->ticket);

    task->sent_usec = now_monotonic();
    return task->tasks->send(task->sandbox->whereabouts->node, &relay, task->tasks->userdata);
}

static void send_request(Task *task) {
    size_t end = task->started_usec > 0 ? MIN(task->input.size, TASK_WINDOW) : 0;
    TaskSignal *signals[SIGNALS_REMEMBERED];
    TaskRequest request = TASK_REQUEST__INIT;

    request.start = task->started_usec > 0 ? NULL : task->spec;
    request.stdout_offset = task->offsets[0];
    request.stderr_offset = task->offsets[1];
    request.resumes = task->resumes;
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
    task->unanswered_starts += send_relay(task, &request) && request.start;
}

static void send_release(Task *task) {
    TaskRequest request = TASK_REQUEST__INIT;

    request.release = true;
    send_relay(task, &request);
}

static void task_free(Task *task) {
    TaskSandbox *sandbox = task->sandbox;
    Tasks *tasks = task->tasks;

    tasks->released -= task->released_usec > 0;
    map_remove(&tasks->all, task->id.hex);
    if (task->is_listed)
        vector_remove(&tasks->changed, task);

    vector_remove(&sandbox->tasks, task);
    if (sandbox->tasks.count == 0) {
        map_remove(&tasks->sandboxes, sandbox->id.hex);
        message_free(sandbox->whereabouts);
        vector_done(&sandbox->tasks);
        free(sandbox);
    }

    message_free(task->spec);
    buffer_done(&task->ticket);
    buffer_done(&task->input);
    free(task);
}

static void part_from_client(Task *task) {
    TaskFeeder feeder = TAKE_STRUCT(task->feeder);

    if (feeder.on_gone)
        feeder.on_gone(feeder.userdata);
    if (task->on_gone)
        task->on_gone(task->userdata);
    buffer_done(&task->input);
}

/* The record stays until the guest says that it no longer knows the task. */
void task_cancel(Task *task) {
    part_from_client(task);
    if (!isempty(task->boot.hex))
        send_release(task);

    if (isempty(task->boot.hex) || task->tasks->released >= RELEASES_MAX) {
        task_free(task);
        return;
    }

    task->released_usec = now_monotonic();
    task->tasks->released++;
}

void task_end(Task *task, int result, const char *error) {
    _cleanup_free_ char *reason = xstrdup(error);
    TaskClient client = task->client;

    if (result == TASK_DROPPED) {
        part_from_client(task);
        task_free(task);
    } else
        task_cancel(task);
    client.on_end(result, reason, client.userdata);
}

static void note_change(Task *task) {
    task->has_changed = true;
    if (!TAKE_VALUE(task->is_listed, true))
        vector_push(&task->tasks->changed, task);
    watch_trigger(&task->tasks->flush);
}

bool task_set_feeder(Task *task, const TaskFeeder *feeder) {
    if (feeder && (task->feeder.on_gone || task->input_ends))
        return false;

    task->feeder = feeder ? *feeder : (TaskFeeder){0};
    return true;
}

size_t task_write(Task *task, const void *data, size_t size) {
    size_t skipped = MIN(size, task->input_surplus);

    task->input_surplus -= skipped;
    size = MIN(size - skipped, task->input.limit - task->input.size);
    buffer_append(&task->input, (const char *)data + skipped, size);

    /* While some is on its way, the rest gathers until that is acknowledged. */
    if (size > 0 && task->input_sent == 0)
        note_change(task);
    return skipped + size;
}

void task_end_input(Task *task) {
    task->input_ends = true;
    note_change(task);
}

void task_signal(Task *task, unsigned number) {
    TaskSignal *signal = &task->signals[task->signal_count++ % SIGNALS_REMEMBERED];

    task_signal__init(signal);
    signal->attachment = task->attachment;
    signal->sequence = task->signal_count;
    signal->number = number;
    note_change(task);
}

void task_resize(Task *task, unsigned rows, unsigned columns) {
    task->rows = rows;
    task->columns = columns;
    note_change(task);
}

void task_note_room(Task *task) {
    if (!TAKE_VALUE(task->stalled, false))
        return;

    task->stalled_usec = now_monotonic();
    note_change(task);
}

static bool take_input_acknowledgement(Task *task, uint64_t offset) {
    uint64_t taken = offset - task->input_offset, buffered = MIN(taken, task->input.size);

    if (offset <= task->input_offset || (taken > buffered && !task->resumes))
        return false;

    buffer_consume(&task->input, buffered);
    task->input_surplus += taken - buffered;
    task->input_offset = offset;
    task->input_sent -= MIN(task->input_sent, taken);
    task->tasks->bytes += buffered;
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
        task->tasks->bytes += streams[i]->len;
    }
    return !task->stalled;
}

static int result_of(const Task *task, const TaskReply *reply) {
    int failure = -(int)MIN(reply->error_number, 255);

    if (!isempty(reply->error))
        return failure == 0 || failure == TASK_DROPPED ? -EIO : failure;
    if (task->spec->kind == TASK_SPEC__KIND__LOGS && reply->exit_status == 0 && !reply->tells_job_state)
        return -ENODATA;
    return (int)MIN(reply->exit_status, 255);
}

static bool is_out_of_step(const Task *task, const TaskReply *reply) {
    return task->resumes && (reply->stdout_offset > task->offsets[0] || reply->stderr_offset > task->offsets[1] ||
                             reply->stdin_offset + TASK_WINDOW < task->input_offset);
}

static void take_progress(Task *task, const TaskReply *reply) {
    bool is_new = task->started_usec == 0, is_taken;

    task->active_usec = now_monotonic();
    task->replies_out_of_step = is_out_of_step(task, reply) ? task->replies_out_of_step + 1 : 0;
    if (task->replies_out_of_step == REPLIES_OUT_OF_STEP_MAX) {
        task_end(task, -ECANCELED, OUT_OF_STEP_TEXT);
        return;
    }

    if (is_new)
        task->started_usec = task->timed_from_usec = task->active_usec;
    is_new |= take_input_acknowledgement(task, reply->stdin_offset) || task->replies_out_of_step > 0;
    if (reply->process_id > 0 && !TAKE_VALUE(task->has_begun, true)) {
        is_new = true;
        if (task->client.on_begin)
            task->client.on_begin(reply, task->client.userdata);
    }
    is_taken = take_output(task, reply);

    if (is_taken && reply->state == TASK_REPLY__STATE__EXITED) {
        if (task->client.on_exit)
            task->client.on_exit(reply, task->client.userdata);
        task_end(task, result_of(task, reply), reply->error);
    } else if (is_new || (is_taken && reply->stdout_data.len + reply->stderr_data.len > 0))
        send_request(task);
}

static void end_lost_task(Task *task, const char *reason) {
    const Whereabouts *whereabouts = task->sandbox->whereabouts;
    _cleanup_free_ char *cut_off = xasprintf(TASK_CUT_OFF_TEXT ": %s", whereabouts->purpose);

    if (!isempty(whereabouts->loss))
        task_end(task, -ECANCELED, whereabouts->loss);
    else
        task_end(task, -ECANCELED, streq(reason, TASK_CUT_OFF_TEXT) ? cut_off : TASK_INTERRUPTED_TEXT);
}

/* Only when every request to start it has been turned down is it known not to be running. */
static void take_refusal(Task *task, const TaskReply *reply) {
    if (task->started_usec == 0 && task->unanswered_starts > 0 && --task->unanswered_starts == 0) {
        task->boot = (Id){0};
        task->sent_usec = now_monotonic();
    } else if (reply->state == TASK_REPLY__STATE__LOST)
        end_lost_task(task, reply->error);
}

void tasks_take_relay(Tasks *tasks, const char *node, const Relay *relay) {
    const TaskReply *reply = relay->reply;
    Task *task = reply ? map_get(&tasks->all, reply->id) : NULL;

    if (!task || isempty(task->boot.hex) || !streq(relay->sandbox, task->sandbox->id.hex) ||
        !streq(relay->boot, task->boot.hex) || !streq(node, task->sandbox->whereabouts->node))
        return;

    if (task->released_usec > 0) {
        if (reply->state == TASK_REPLY__STATE__LOST)
            task_free(task);
    } else if (reply->state == TASK_REPLY__STATE__RUNNING || reply->state == TASK_REPLY__STATE__EXITED)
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

/* Why the task can never finish, or "". */
static const char *find_obstacle(const Task *task) {
    const Whereabouts *whereabouts = task->sandbox->whereabouts;

    if (!isempty(whereabouts->obstacle) || !isempty(task->boot.hex))
        return whereabouts->obstacle;
    return task->resumes ? TASK_INTERRUPTED_TEXT : whereabouts->start_obstacle;
}

static void repeat_release(Task *task, usec_t now) {
    const Whereabouts *whereabouts = task->sandbox->whereabouts;

    if (!streq(whereabouts->boot, task->boot.hex) || now > task->released_usec + TASK_ABANDONED_USEC)
        task_free(task);
    else if (now >= task->sent_usec + REPEAT_USEC) {
        send_release(task);
        send_relay(task, &(TaskRequest)TASK_REQUEST__INIT);
    }
}

static void ask_if_due(Task *task, usec_t now) {
    const Whereabouts *whereabouts = task->sandbox->whereabouts;
    bool is_quiet = task->started_usec > 0 && now > task->active_usec + QUIET_USEC && task->input.size == 0;
    bool is_due =
        TAKE_VALUE(task->is_due, false) || now >= task->sent_usec + (is_quiet ? QUIET_REPEAT_USEC : REPEAT_USEC);

    if (isempty(task->boot.hex) && whereabouts->may_start && is_due) {
        STRING_COPY(task->boot.hex, whereabouts->boot);
        task->timed_from_usec = now;
    }

    if (is_due)
        task->input_sent = 0;
    if (!isempty(task->boot.hex) && (is_due || (task->has_changed && task->started_usec > 0)))
        send_request(task);
}

static void advance(Task *task, usec_t now) {
    if (task->released_usec > 0)
        repeat_release(task, now);
    else if (!isempty(find_obstacle(task)))
        task_end(task, -ECANCELED, find_obstacle(task));
    else if (is_overdue(task, now))
        task_end(task, -ETIMEDOUT, UNCONFIRMED_TIMEOUT_TEXT);
    else {
        ask_if_due(task, now);
        if (task->client.on_idle && now >= task->idle_usec + IDLE_CALL_USEC) {
            task->idle_usec = now;
            task->client.on_idle(task->client.userdata);
        }
    }
}

static void flush(void *userdata) {
    Tasks *tasks = userdata;
    usec_t now = now_monotonic();
    _cleanup_vector_ Vector changed = TAKE_STRUCT(tasks->changed);

    VECTOR_FOREACH(Task, task, &changed) {
        task->is_listed = false;
        advance(task, now);
    }
}

static void sweep(void *userdata) {
    Tasks *tasks = userdata;
    usec_t now = now_monotonic();

    /* Backwards, because one may end: the last entry then takes its place. */
    for (size_t i = tasks->all.count; i-- > 0;)
        advance(tasks->all.entries[i].value, now);
}

/* A start waits for its answer first, because the refusal of a second one would leave the first one's fate unknown. */
static void ask_again(const TaskSandbox *sandbox) {
    VECTOR_FOREACH(Task, task, &sandbox->tasks) {
        task->is_due |= task->started_usec > 0 || task->unanswered_starts == 0;
        note_change(task);
    }
}

/* The news may be that a swap is over, in which a request was dropped or turned down. */
void task_sandbox_take_news(TaskSandbox *sandbox, const Whereabouts *whereabouts) {
    if (sandbox->whereabouts && sandbox->whereabouts->revision == whereabouts->revision)
        return;

    message_free(TAKE_VALUE(sandbox->whereabouts, message_clone(whereabouts)));
    ask_again(sandbox);
}

void tasks_note_node(Tasks *tasks, const char *node, bool is_connected) {
    _cleanup_vector_ Vector dropped = {0};

    MAP_FOREACH(const TaskSandbox, sandbox, &tasks->sandboxes) {
        if (!streq(sandbox->whereabouts->node, node))
            continue;
        if (is_connected)
            ask_again(sandbox);

        VECTOR_FOREACH(Task, task, &sandbox->tasks)
            if (!is_connected && task->spec->is_resumable && task->released_usec == 0)
                vector_push(&dropped, task);
    }

    VECTOR_FOREACH(Task, task, &dropped)
        task_end(task, TASK_DROPPED, "this edge has lost touch with the sandbox's node");
}

void task_take_ticket(Task *task, ProtobufCBinaryData ticket) {
    buffer_done(&task->ticket);
    buffer_append(&task->ticket, ticket.data, ticket.len);
    task->ticket_usec = now_monotonic();
}

static size_t count_forwards(const TaskSandbox *sandbox) {
    size_t count = 0;

    VECTOR_FOREACH(const Task, task, &sandbox->tasks)
        count += task_is_forward(task) && task->released_usec == 0;
    return count;
}

/* A client that resumes may be back before its old connection is seen to be dead. */
static int make_room(Tasks *tasks, const TaskStart *start, Error *error) {
    const char *id = start->permit->whereabouts->sandbox;
    Task *earlier = map_get(&tasks->all, start->id.hex);
    const TaskSandbox *sandbox;

    if (earlier && (!start->resumes || !streq(earlier->sandbox->id.hex, id)))
        return error_set(error, -EEXIST, "there is a task %s already", start->id.hex);
    if (earlier && earlier->released_usec > 0)
        task_free(earlier);
    else if (earlier)
        task_end(earlier, TASK_DROPPED, "its client has attached again");

    sandbox = map_get(&tasks->sandboxes, id);
    if (sandbox && start->spec->kind == TASK_SPEC__KIND__CONNECT && count_forwards(sandbox) >= TASK_FORWARDS_MAX)
        return error_set(error, -EUSERS, "the sandbox has %d forwarded connections, which is the limit",
                         TASK_FORWARDS_MAX);
    return 0;
}

static TaskSandbox *find_sandbox(Tasks *tasks, const TaskStart *start) {
    const Whereabouts *whereabouts = start->permit->whereabouts;
    TaskSandbox *sandbox = map_get(&tasks->sandboxes, whereabouts->sandbox);

    if (!sandbox) {
        sandbox = new0(TaskSandbox);
        STRING_COPY(sandbox->id.hex, whereabouts->sandbox);
        map_put(&tasks->sandboxes, sandbox->id.hex, sandbox);
    }

    if (!sandbox->whereabouts || !start->is_permit_old)
        task_sandbox_take_news(sandbox, whereabouts);
    return sandbox;
}

int task_start(Tasks *tasks, const TaskStart *start, const TaskClient *client, Task **ret, Error *error) {
    const Permit *permit = start->permit;
    usec_t now = now_monotonic();
    Task *task;
    int r;

    r = make_room(tasks, start, error);
    if (r < 0 && start->on_gone)
        start->on_gone(start->userdata);
    if (r < 0)
        return r;

    task = new0(Task);
    *task = (Task){
        .tasks = tasks,
        .sandbox = find_sandbox(tasks, start),
        .id = start->id,
        .spec = message_clone(start->spec),
        .client = *client,
        .on_gone = start->on_gone,
        .userdata = start->userdata,
        .bearer = start->bearer,
        .ticket = BUFFER(TICKET_SIZE_MAX),
        .attachment = permit->attachment,
        .resumes = start->resumes,
        .is_due = true,
        .active_usec = now,
        .idle_usec = now,
        .offsets = {start->offsets.out, start->offsets.err},
        .input = BUFFER(2 * TASK_WINDOW),
        .input_offset = start->offsets.in,
    };
    STRING_COPY(task->grantor.hex, permit->grantor);
    task_take_ticket(task, permit->ticket);
    if (start->resumes) {
        STRING_COPY(task->boot.hex, permit->whereabouts->boot);
        task->started_usec = task->timed_from_usec = now;
    }

    map_put(&tasks->all, task->id.hex, task);
    vector_push(&task->sandbox->tasks, task);
    note_change(task);

    *ret = task;
    return 0;
}

Task *task_find(const Tasks *tasks, const char *id) {
    Task *task = map_get(&tasks->all, id);

    return task && task->released_usec == 0 ? task : NULL;
}

const char *task_id(const Task *task) {
    return task->id.hex;
}

const char *task_sandbox(const Task *task) {
    return task->sandbox->id.hex;
}

const char *task_grantor(const Task *task) {
    return task->grantor.hex;
}

bool task_has_bearer(const Task *task, const Digest *bearer) {
    return sodium_memcmp(task->bearer.hex, bearer->hex, sizeof(bearer->hex)) == 0;
}

bool tasks_have_attached(const Tasks *tasks, const char *sandbox, const Digest *bearer) {
    const TaskSandbox *found = map_get(&tasks->sandboxes, sandbox);

    VECTOR_FOREACH(const Task, task, found ? &found->tasks : &(Vector){0})
        if ((task->spec->kind == TASK_SPEC__KIND__SESSION || task->spec->kind == TASK_SPEC__KIND__ATTACH) &&
            task_has_bearer(task, bearer))
            return true;
    return false;
}

void tasks_start(Tasks *tasks, sd_event *event) {
    watch_deferred(&tasks->flush, event, flush, tasks);
    watch_every(&tasks->sweep, event, SWEEP_USEC, sweep, tasks);
}
