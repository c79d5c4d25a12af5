/* Tasks in sandboxes, for the clients that wait on them. proto/task.proto explains the exchange.
 *
 * A task runs at most once. It is tied to one boot of its sandbox, and is tried on another only when it
 * is certain not to have started. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/link/hub.h"
#include "coordinator/link/releases.h"

#define TASKS_IN_ALL_MAX 2048
#define TASK_TOKEN_ENDED_TEXT "the token that asked for this was revoked or replaced, or has expired"

typedef struct Task Task;

typedef struct TaskClient {
    /* With an exit status, or else a negative errno and its error. The task is gone afterwards. One of kind LOGS gives
     * -ENODATA if its guest cannot say how the job stands. */
    void (*on_end)(int result, const char *error, void *userdata);
    void *userdata;

    /* The rest may be NULL. */
    bool (*has_room)(void *userdata);
    void (*on_output)(bool is_stderr, const void *data, size_t size, void *userdata);
    Callback on_idle; /* every few seconds, so that the client can find out whether anyone still listens */
} TaskClient;

/* Whoever is writing its input. */
typedef struct TaskFeeder {
    Callback on_room, on_gone;
    Callback on_refused; /* instead of `on_gone`, when its token ends; NULL if that is the task's own */
    void *userdata;
    Digest token_hash;
} TaskFeeder;

typedef struct Tasks {
    Hub *hub;
    Map all; /* by id */
    Releases releases;
} Tasks;

/* The task waits for the sandbox to be running, and ends with the caller's token. Nothing is sent or called back before
 * this returns. */
int task_start(Tasks *tasks, const Caller *caller, const Sandbox *sandbox, const TaskSpec *spec,
               const TaskClient *client, Task **ret, Error *error);

/* One that is attached, in that sandbox. */
int task_find(const Tasks *tasks, const Caller *caller, const Sandbox *sandbox, const char *id, Task **ret,
              Error *error);
const char *task_id(const Task *task);

/* False if it has a feeder already, or its input has ended. NULL removes the feeder. */
bool task_set_feeder(Task *task, const TaskFeeder *feeder);

/* Gives how much it had room for. */
size_t task_write(Task *task, const void *data, size_t size);
void task_end_input(Task *task);

void task_signal(Task *task, const Caller *caller, unsigned number);
void task_resize(Task *task, unsigned rows, unsigned columns);

/* The client has room again. */
void task_resume(Task *task);

/* Kills it. The client is not called back. */
void task_cancel(Task *task);

void tasks_take_relay(Tasks *tasks, const Node *node, const Relay *relay);

/* Sends what is new, starts those whose sandbox has become ready, repeats what is unanswered, and ends those that
 * cannot finish. */
void tasks_advance(Tasks *tasks);
