/* Facts about this machine. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many were online at the first call. */
size_t host_cores(void);

/* Changes each time the machine boots. */
const char *host_boot_id(void);

/* The free bytes of the filesystem that holds `path`, less what a daemon keeps for its own records: a twentieth, or 4
 * GiB if that is less. 0 if that is not known. */
uint64_t filesystem_room(const char *path);
