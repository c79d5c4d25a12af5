/* The parts of `refit-agent --check` that try what the root half would do. */
#pragma once

#include "lib/base/error.h"

/* `name` is one of ROOT_CHECK_*. The process may be left in a new network namespace, and should then exit. */
int check_host(const char *name, Error *error);
