/* Takes a backup: the database as one commit left it, with the files and the key that were there at that moment. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/jobs/jobs.h"

/* The outcome is the file's path. */
int backup_start(Jobs *jobs, PendingCall *call);
