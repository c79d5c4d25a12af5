/* Finds what CRIU would save and then fail to restore, or fail on only after a long time. It refuses the rest itself.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* While the sandbox's processes are frozen. The error is in words for the sandbox's owner. */
int restorable_check(pid_t inner, Error *error);
