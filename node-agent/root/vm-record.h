/* What the root half keeps about a VMM, so that it can find the process again after a restart. A pid alone would not
 * do: by then it may belong to another process. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct VmRecord {
    pid_t pid;
    uid_t uid;
    char birth[80]; /* the host's boot id, and the tick at which the process started */
} VmRecord;

int vm_record_write(const char *folder, pid_t pid, uid_t uid, Error *error);

/* -ESRCH if there is no record, and so never was a process. */
int vm_record_read(const char *folder, VmRecord *ret, Error *error);

bool vm_record_is_stopped(const VmRecord *record);
bool vm_record_has_seccomp(const VmRecord *record);

/* As waitpid() gives it, of a process that has ended. -ESRCH once that has been reaped. */
int vm_record_read_wait_status(const VmRecord *record, int *ret);

/* A pidfd for that very process, or -ESRCH if it has ended. */
int vm_record_open_process(const VmRecord *record, Error *error);
