/* Whether anybody uses the sandbox, and whether its memory has run out. */
#pragma once

#include "lib/base/clock.h"

/* Use is a client's task, traffic through the gateway, a connection to the outside, or a tenth of a CPU. With a
 * `limit` of 0 nothing is measured. Gives the time of the next sample. */
usec_t activity_sample(usec_t limit, bool has_clients, usec_t now);

/* As of the last sample. */
bool activity_is_idle(usec_t limit);
void activity_restart(void);

/* How many processes this kernel has killed for want of memory. The first asks it, and the second gives that again. */
uint64_t activity_count_oom_kills(void);
uint64_t activity_oom_kills(void);
