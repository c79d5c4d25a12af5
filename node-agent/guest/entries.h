/* The tasks that look at, make, move and remove a folder's entries. The five with a spec are services; see services.h.
 */
#pragma once

#include "lib/base/json.h"
#include "proto/task.pb-c.h"

#define ATTRIBUTE_PREFIX "user."

int entry_show(const TaskSpec *spec, Error *error);
int entry_list(const TaskSpec *spec, Error *error);
int entry_make_folder(const TaskSpec *spec, Error *error);
int entry_move(const TaskSpec *spec, Error *error);
int entry_remove(const TaskSpec *spec, Error *error);

/* As proto/openapi.yaml has it. NULL, with errno set, if it is not there. */
json_t *entry_describe(const char *path);

int folder_make_above(const char *path, Error *error);

/* One line on standard output. Takes `answer`. */
int answer_print(json_t *answer);
