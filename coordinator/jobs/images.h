/* The files of images. An ext4 file is stored as it comes, and a tar is made into one. Neither is ever mounted. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/jobs/jobs.h"

/* Whether the caller may begin to send a file of this size, and how large that and its image may be. */
int image_check_import(const Jobs *jobs, const Caller *caller, const char *name, uint64_t size, uint64_t *ret_size_max,
                       Error *error);

/* `upload` is a file in the state folder, which is moved. The outcome
 * is the Image, and the result is 1 if its name is new. */
int image_import(Jobs *jobs, const char *name, const char *origin, const char *upload, PendingCall *call);

/* For the fleet's observer: deletes the files that nothing needs any more. */
void images_note(Jobs *jobs, RecordKind kind);
