/* The variables that a request gives to a command. */
#pragma once

#include "lib/base/json.h"

/* Takes NULL. */
int environment_check(json_t *environment, Error *error);
