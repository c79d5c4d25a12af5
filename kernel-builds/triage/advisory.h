/* One CVE record, reduced to what a verdict needs. */
#pragma once

#include "common/json.h"
#include "common/vector.h"
#include "proto/kernel-version.h"

#define CVE_ID_SIZE 24
#define COMMIT_LENGTH 40

/* The bug came in with `introduced` and went with `fixed`. Either may be unset: unknown, or not yet. */
typedef struct Range {
    KernelVersion introduced, fixed;
    char fix_commit[COMMIT_LENGTH + 1];
} Range;

typedef struct Advisory {
    char id[CVE_ID_SIZE];
    bool rejected;
    char *title;
    char *defect; /* why the record could not be read, or NULL */

    Range *ranges;
    size_t range_count;
    Vector files; /* as mainline names them */
} Advisory;

/* The length of the id that `text` starts with, or 0. */
size_t cve_id_length(const char *text);
bool cve_id_is_valid(const char *text);

Advisory *advisory_new(const char *id);

/* Whether this range has a fix, and no later one on the same branch shows that it was not enough. */
bool range_is_last_fix(const Advisory *advisory, const Range *range);

/* The kernel CNA's list of "introduced:commit:fixed:commit" lines. */
int advisory_read_dyad(Advisory *advisory, char *text, Error *error);

/* A record in the CVE JSON 5 format. */
int advisory_read_record(Advisory *advisory, const char *text, size_t size, Error *error);

/* The form in which a coordinator keeps it. */
json_t *advisory_save(const Advisory *advisory);
Advisory *advisory_load(const json_t *saved);

void advisory_free(Advisory *advisory);
