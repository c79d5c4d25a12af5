/* Reads kernel.org's ChangeLog-VERSION files, which are the `git log` of one stable release each. */
#pragma once

#include "lib/base/map.h"
#include "lib/bundle/kernel-version.h"

/* What became of each commit in a run of releases. */
typedef struct ReleaseLog {
    Map commits; /* by id, both the stable tree's and mainline's */
} ReleaseLog;

/* The releases must come in order, with none missing up to the last, or a revert could be overlooked. False if the
 * text is not the log of that release. */
bool release_log_add(ReleaseLog *log, KernelVersion release, char *text);

/* As a bundle's list of fixes; see subject.h. */
char *release_log_format(const ReleaseLog *log);

void release_log_done(ReleaseLog *log);
