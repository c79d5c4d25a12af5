/* The commands that run in this guest. proto/task.proto explains the exchange. */
#pragma once

#include <sys/types.h>

#include "common/vector.h"
#include "proto/guest-channel.h"

typedef struct Tasks {
    Vector all;
    int epoll_fd; /* their pipes join it, edge-triggered */
    bool accepting;
} Tasks;

void tasks_take_request(Tasks *tasks, const TaskRequest *request, GuestChannel *channel);
void tasks_note_exit(Tasks *tasks, pid_t pid, int wait_status);

/* Reads what output there is room for, answers whoever waits for it, and drops abandoned tasks. */
void tasks_pump(Tasks *tasks, GuestChannel *channel);
