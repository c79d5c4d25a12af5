/* What lib/edge/ keeps for a task, and for its sandbox. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/edge/tasks.h"

#define SIGNALS_REMEMBERED 4

typedef struct TaskSandbox {
    Whereabouts *whereabouts;
    Id id;
    Vector tasks;
} TaskSandbox;

struct Task {
    Tasks *tasks;
    TaskSandbox *sandbox;
    Id id;
    TaskSpec *spec;

    TaskClient client;
    TaskFeeder feeder;
    Callback on_gone;
    void *userdata;

    Digest grantor, bearer;
    Buffer ticket;
    usec_t ticket_usec;
    uint64_t attachment; /* see TicketClaims */

    Id boot; /* empty while it is certain not to have started */
    unsigned unanswered_starts, replies_out_of_step;
    bool has_begun, resumes, stalled, has_changed, is_due, is_listed;

    usec_t started_usec;    /* 0 until the guest has said so */
    usec_t timed_from_usec; /* when it started, or while that is unknown, when `boot` was first asked to start it */
    usec_t released_usec;   /* 0 while it has a client */
    usec_t sent_usec, active_usec, idle_usec, stalled_usec;
    uint64_t offsets[2];

    Buffer input; /* what the process has not taken yet */
    uint64_t input_offset;
    uint64_t input_surplus; /* what it has taken already of the input that is yet to be written */
    size_t input_sent;
    bool input_ends;

    TaskSignal signals[SIGNALS_REMEMBERED];
    uint64_t signal_count;
    unsigned rows, columns;
};

static inline bool task_is_forward(const Task *task) {
    return task->spec->kind == TASK_SPEC__KIND__CONNECT;
}

void task_end(Task *task, int result, const char *error);
void task_take_ticket(Task *task, ProtobufCBinaryData ticket);
void task_sandbox_take_news(TaskSandbox *sandbox, const Whereabouts *whereabouts);
