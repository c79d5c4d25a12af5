/* Commands in sandboxes, for the clients that wait on them. proto/task.proto explains the exchange.
 *
 * A command runs at most once. It is tied to one boot of its sandbox, and is tried on another only when it
 * is certain not to have started. */
#pragma once

#include "coordinator/link/hub.h"

typedef struct Task Task;

typedef struct TaskClient {
    bool (*has_room)(void *userdata);
    void (*on_output)(bool is_stderr, const void *data, size_t size, void *userdata);

    /* Called every few seconds, so that the client can find out whether anyone still listens. */
    Callback on_idle;

    /* With an exit status, or else an error. The task is gone afterwards. */
    void (*on_end)(unsigned exit_status, const char *error, void *userdata);
    void *userdata;
} TaskClient;

typedef struct Tasks {
    Hub *hub;
    Map all; /* by id */
} Tasks;

/* Waits for the sandbox to be running. Calls nothing back before it returns. */
Task *task_start(Tasks *tasks, const Sandbox *sandbox, const Vector *argv, const TaskClient *client);

/* The client has room again. */
void task_resume(Task *task);

/* Kills the command. Nothing is called back. */
void task_cancel(Task *task);

void tasks_take_relay(Tasks *tasks, const Node *node, const Relay *relay);

/* Starts those whose sandbox has become ready, repeats unanswered requests, and ends the hopeless. */
void tasks_advance(Tasks *tasks);
