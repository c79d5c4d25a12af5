/* An allow-list of system calls, over libseccomp. */
#pragma once

#include "lib/base/error.h"

/* Both lists end with NULL. The calls in `absent` fail with ENOSYS, for libraries that try them and do without.
 * Any call in neither kills the process. It may make threads, but no process and no namespace. */
int seccomp_allow_only(const char *const *allowed, const char *const *absent, Error *error);
