/* Facts about this machine. */
#pragma once

#include <stddef.h>

/* That were online when it was first asked. */
size_t host_cores(void);

/* Changes each time the machine boots. */
const char *host_boot_id(void);

