/* Facts about this machine. */
#pragma once

#include <stddef.h>

/* How many were online at the first call. */
size_t host_cores(void);

/* Changes each time the machine boots. */
const char *host_boot_id(void);
