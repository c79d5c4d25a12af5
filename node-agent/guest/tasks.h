/* The tasks that clients wait on in this guest. proto/task.proto explains the exchange. */
#pragma once

#include <sys/types.h>

#include "lib/base/clock.h"
#include "lib/base/vector.h"
#include "proto/guest-channel.h"

typedef struct Tasks {
    Vector all;
    int epoll_fd; /* their streams join it, edge-triggered */
    bool accepting;
    uint64_t epoch; /* of the coordinator that started them */
} Tasks;

void tasks_take_request(Tasks *tasks, const TaskRequest *request, GuestChannel *channel);

/* Ends all tasks if the epoch has risen, because the newer coordinator knows none of them. */
void tasks_follow_epoch(Tasks *tasks, uint64_t epoch);
void tasks_note_exit(Tasks *tasks, pid_t pid, int wait_status);

/* Moves their streams, answers whoever waits for news, and ends those that are late or abandoned. Gives the time
 * at which that is next due. */
usec_t tasks_pump(Tasks *tasks, GuestChannel *channel, usec_t now);

/* Commands and copies hold up a drain. A task that only watches a job, or carries a connection, does not. */
bool tasks_hold_drain(const Tasks *tasks);
