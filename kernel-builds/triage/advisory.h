/* One CVE record, reduced to what a verdict and a priority need. */
#pragma once

#include "kernel-builds/evidence/ids.h"
#include "lib/base/json.h"
#include "lib/base/vector.h"
#include "lib/bundle/kernel-version.h"

#define RANGES_MAX 1000
#define ADVISORY_FILES_MAX 2000
#define TITLE_LENGTH_MAX 300

/* The bug came in with `introduced` and was fixed in `fixed`. An unset version is unknown, or has no release yet. */
typedef struct Range {
    KernelVersion introduced, fixed;
    char fix_commit[COMMIT_LENGTH + 1];
} Range;

/* From the least alarming to the most, as are the priorities. */
typedef enum BugClass {
    BUG_OTHER,
    BUG_LIFETIME,   /* races, counts and sharing, from which corruption may follow */
    BUG_BOUNDS,     /* an overflow that is not known to be a mere read */
    BUG_CORRUPTION, /* use after free, double free, a stray write */
    BUG_CLASS_COUNT,
} BugClass;

/* What it takes to reach a bug. */
typedef enum Reach {
    REACH_UNKNOWN,
    REACH_USER,
    REACH_NETWORK,
    REACH_ROOT,
    REACH_HARDWARE, /* a hostile device, firmware or disk image */
    REACH_COUNT,
} Reach;

extern const char *const reach_names[REACH_COUNT + 1];

typedef enum Priority {
    PRIORITY_ROUTINE,
    PRIORITY_ESCALATION,
    PRIORITY_EXPLOITED,
    PRIORITY_COUNT,
} Priority;

extern const char *const priority_names[PRIORITY_COUNT + 1];

typedef struct Advisory {
    char id[CVE_ID_SIZE];
    bool rejected;
    char *title;
    char *defect; /* why the record could not be read, or NULL */

    Range *ranges;
    size_t range_count;
    Vector files; /* as mainline names them */
    char *names;  /* the functions and options in its text, with commas between; NULL if there are too many */

    char *features; /* as features_in_text() gives them */

    char *cvss; /* its vector, or NULL */
    unsigned score_tenths;
    BugClass bug_class;
    Reach reach;
    Priority given_priority; /* by whoever added it by hand */

    usec_t published_usec;
    usec_t seen_usec; /* when a coordinator first had it */
    bool arrived;     /* it was not in that coordinator's first copy of the feed */
} Advisory;

Advisory *advisory_new(const char *id);
Advisory *advisory_copy(const Advisory *advisory);
void advisory_add_range(Advisory *advisory, KernelVersion introduced, KernelVersion fixed, const char *commit);
void advisory_add_file(Advisory *advisory, const char *path);

/* Whether two fixes are both mainline's, both one stable branch's, or both unreleased. */
bool fixes_share_line(KernelVersion a, KernelVersion b);

/* Whether this range has a fix, and no later one on its line shows that it was not enough. */
bool range_is_last_fix(const Advisory *advisory, const Range *range);

/* The kernel CNA's list of "introduced:commit:fixed:commit" lines. */
int advisory_read_dyad(Advisory *advisory, char *text, Error *error);

/* The form in which a coordinator keeps it. */
json_t *advisory_save(const Advisory *advisory);
Advisory *advisory_load(const json_t *saved);

void advisory_free(Advisory *advisory);
DEFINE_CLEANUP(Advisory *, advisory_free)
