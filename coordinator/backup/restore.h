/* Makes a state folder of a backup. */
#pragma once

#include "lib/base/json.h"

/* Into the current folder, which holds no fleet. Nothing is put in place until all has been checked, and the database
 * comes last. Gives {"fleet", "created", "has_key", "paused_rollouts"}. */
int backup_restore(const char *path, const char *key_path, json_t **ret, Error *error);
