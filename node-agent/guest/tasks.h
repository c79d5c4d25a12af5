/* The tasks that clients wait on in this guest. proto/task.proto explains the exchange. */
#pragma once

#include <sys/types.h>

#include "lib/base/clock.h"
#include "lib/base/vector.h"
#include "proto/guest-channel.h"

typedef struct Tasks {
    Vector all;
    Vector ended; /* the last few that were released, whose clients may not have had their ends; the oldest first */
    Vector dying; /* released while they ran, and not dead yet */
    int epoll_fd; /* their streams join it, edge-triggered */
    bool accepting;
    uint64_t epoch; /* the coordinator's */
} Tasks;

void tasks_take_request(Tasks *tasks, const TaskRequest *request, GuestChannel *channel);

/* If the epoch has risen, it ends the tasks whose clients were lost with the last coordinator. */
void tasks_follow_epoch(Tasks *tasks, uint64_t epoch);
/* For the end of a supervisor, or with `leaves_processes` of only its command. Those then go on as a job. */
void tasks_note_end(Tasks *tasks, pid_t supervisor, uint32_t exit_status, bool leaves_processes);

/* For when their clients have gone for good: the commands go on as jobs, and the other tasks end. */
void tasks_detach_all(Tasks *tasks);

/* Moves their streams, answers whoever waits for news, and ends those that are late or abandoned. Gives the time
 * at which that is next due. */
usec_t tasks_pump(Tasks *tasks, GuestChannel *channel, usec_t now);

/* Commands and copies hold up a drain. A task that only watches a job, or carries a connection, does not. */
bool tasks_hold_drain(const Tasks *tasks);

/* Whether a job or a session with this id still has some. */
bool task_id_has_processes(const char *id);
