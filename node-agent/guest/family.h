/* All the processes that one command has started, wherever they have gone since. For that command's supervisor.
 *
 * They share a cgroup. On a kernel with none, the supervisor adopts their orphans instead, and they are its
 * descendants. That is not the rule, because CRIU can restore an orphan's session only if the orphan is a child of
 * init. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Like fork(), for the family's first process. */
pid_t family_found(void);

void family_signal(int number);

/* `has_children` is whether the caller has any left. If the family has ended, this also tidies up. */
bool family_has_ended(bool has_children);
