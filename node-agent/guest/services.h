/* The tasks that refit-init does itself, so that an image needs no tar, cat or nc. */
#pragma once

#include "lib/base/error.h"
#include "proto/task.pb-c.h"

/* For a forked child that has the task's streams. Gives its exit status. */
int service_run(const TaskSpec *spec, Error *error);
