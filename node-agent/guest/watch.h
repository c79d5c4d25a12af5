/* The task that reports changes in a folder. It is a service; see services.h. */
#pragma once

#include "lib/base/error.h"
#include "proto/task.pb-c.h"

/* Its first line says that it is watching. It ends only when it fails, as when the folder goes. */
int watch_run(const TaskSpec *spec, Error *error);
