/* The tasks that read and write a file's contents. Each is a service; see services.h. */
#pragma once

#include "lib/base/error.h"
#include "proto/task.pb-c.h"

/* A file is written under a name that starts with one of these, and renamed once it is whole. */
#define PARTIAL_PREFIX ".refit-partial-"
#define NEW_PARTIAL_PREFIX PARTIAL_PREFIX "new-"

int contents_read(const TaskSpec *spec, Error *error);
int contents_write(const TaskSpec *spec, Error *error);
int contents_write_many(const TaskSpec *spec, Error *error);
