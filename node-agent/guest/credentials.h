/* The tokens that stand in for keys. The agent always sends all that should exist, and the CA that goes with them.
 *
 *     /run/refit/tokens/TASK/VARIABLE    a task's token, replaced before it expires */
#pragma once

#include <sys/types.h>

#include "lib/base/base.h"
#include "proto/guest.pb-c.h"

/* Once the root is mounted. Takes NULL, which changes nothing. */
void credentials_take(const Credentials *credentials);

/* In a child that has entered the root, and is not yet its user. `task` may be NULL. */
void credentials_export(const char *task, uid_t uid, gid_t gid);

void credentials_end(const char *task);
void credentials_end_all_but(bool (*lives)(const char *task));

/* Whether a task has ended since the last credentials_report(). */
bool credentials_need_report(void);
void credentials_report(GuestStatus *status);
