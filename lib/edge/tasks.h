/* The tasks that one edge carries, for the clients that wait on them. proto/task.proto explains the exchange. The
 * coordinator has an edge built in, so this serves both programs.
 *
 * A task runs at most once. It is tied to one boot of its sandbox, which lasts while its processes do, and is tried on
 * another only when it is certain not to have started. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/id.h"
#include "lib/base/loop.h"
#include "lib/base/map.h"
#include "proto/edge.pb-c.h"

#define TASK_REMOVED_TEXT "the sandbox was removed" /* a reason may follow */
#define TASK_TOKEN_ENDED_TEXT "the token that asked for this was revoked or replaced, or has expired"

/* A task's result when it may go on, but not through this edge. */
#define TASK_DROPPED (-ENOLINK)

typedef struct Task Task;

typedef struct TaskClient {
    /* With an exit status, or else a negative errno and its error. The task is gone afterwards. One of kind LOGS gives
     * -ENODATA if its guest cannot say how the job stands. */
    void (*on_end)(int result, const char *error, void *userdata);
    void *userdata;

    /* The rest may be NULL. */
    void (*on_begin)(const TaskReply *first, void *userdata); /* once its session has a process */
    bool (*has_room)(void *userdata);
    void (*on_output)(bool is_stderr, const void *data, size_t size, void *userdata);
    void (*on_exit)(const TaskReply *last, void *userdata); /* just before `on_end`, if the guest ended it */
    Callback on_idle; /* every few seconds, so that the client can find out whether anyone still listens */
} TaskClient;

/* Whoever is writing its input. */
typedef struct TaskFeeder {
    Callback on_room, on_gone;
    Callback on_refused; /* instead of `on_gone`, when its token ends; NULL if that is the task's own */
    void *userdata;
    Digest grantor;
} TaskFeeder;

/* How much of each stream has passed. */
typedef struct TaskOffsets {
    uint64_t in, out, err;
} TaskOffsets;

typedef struct TaskStart {
    Id id;
    const TaskSpec *spec;
    const Permit *permit;
    bool is_permit_old; /* so any other news of its sandbox is better */
    Digest bearer;      /* of what its client showed, so that an edge knows that client again */

    bool resumes; /* it was started through another edge, and goes on from these */
    TaskOffsets offsets;

    Callback on_gone; /* when it ends in whatever way, or fails to start; may be NULL */
    void *userdata;
} TaskStart;

typedef struct Tasks {
    /* Set by the caller. `send` is false if that node is not connected. */
    bool (*send)(const char *node, Relay *relay, void *userdata);
    void *userdata;

    Map all;       /* by id */
    Map sandboxes; /* by id: those that have tasks */
    Vector changed;
    size_t released; /* of `all`, those whose clients have gone */
    uint64_t bytes;
    Watch flush, sweep;
} Tasks;

void tasks_start(Tasks *tasks, sd_event *event);

/* The task waits for its sandbox to be running. Nothing is sent or called back before this returns. */
int task_start(Tasks *tasks, const TaskStart *start, const TaskClient *client, Task **ret, Error *error);

/* One that has a client, or NULL. */
Task *task_find(const Tasks *tasks, const char *id);
const char *task_id(const Task *task);
const char *task_sandbox(const Task *task);
const char *task_grantor(const Task *task);
bool task_has_bearer(const Task *task, const Digest *bearer);

/* Whether that client is attached to some session of the sandbox with this id. */
bool tasks_have_attached(const Tasks *tasks, const char *sandbox, const Digest *bearer);

/* False if it has a feeder already, or its input has ended. NULL removes the feeder. */
bool task_set_feeder(Task *task, const TaskFeeder *feeder);

/* Gives how much it had room for. */
size_t task_write(Task *task, const void *data, size_t size);
void task_end_input(Task *task);

void task_signal(Task *task, unsigned number);
void task_resize(Task *task, unsigned rows, unsigned columns);

/* The client has room again. */
void task_note_room(Task *task);

/* Kills it. The client is not called back. */
void task_cancel(Task *task);

/* `node` is the sender's link key. */
void tasks_take_relay(Tasks *tasks, const char *node, const Relay *relay);

/* When a node has connected, and when it has fallen silent. */
void tasks_note_node(Tasks *tasks, const char *node, bool is_connected);
