/* Checks and stores a kernel's bundle, and publishes the kernel. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/jobs/jobs.h"

/* `upload` is a file in the state folder, which is moved. `channel` may be NULL. The outcome is the Kernel, and the
 * result is 1 if that is new. */
int publication_start(Jobs *jobs, const char *upload, const char *channel, PendingCall *call);
