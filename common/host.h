/* Facts about this machine. */
#pragma once

/* Changes each time the machine boots. */
const char *host_boot_id(void);
