/* Gives the sandbox's root the same device number on every kernel.
 *
 * Programs know a file by its device and inode. If a swap changed the first, SQLite would take a database that it has
 * open for another one, and truncate its shared memory. A filesystem with no disk gets the lowest free number, and how
 * many the kernel has taken for itself differs from one release to the next. */
#pragma once

/* Takes most of the numbers below the root's, while nobody waits. */
void device_numbers_prepare(void);

/* Takes the rest. Call it just before mounting the root. */
void device_numbers_fill(void);
