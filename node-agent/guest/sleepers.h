/* Keeps a checkpoint from cutting a sleep short.
 *
 * CRIU ends a relative sleep with EINTR, on which sleep(3) and some builds of sleep(1) return as if the time were up.
 * Those have the kernel write the time that is left over the time that they asked for, so their call can simply be
 * made again. Programs that keep the two apart look for EINTR themselves. */
#pragma once

/* For the outer half, while the sandbox is held still. */
void sleepers_make_restartable(void);
