/* Giving up root, for good. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* Leaves no capability, no other group, and no way to regain either through exec. */
int privilege_drop(uid_t uid, gid_t gid, Error *error);
