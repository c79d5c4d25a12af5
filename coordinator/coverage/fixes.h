/* What became of each CVE in a part of the fleet, over a period. */
#pragma once

#include "coordinator/coverage/dates.h"
#include "coordinator/coverage/deadlines.h"
#include "coordinator/coverage/history.h"
#include "coordinator/coverage/milestones.h"
#include "kernel-builds/triage/advisory.h"
#include "kernel-builds/triage/knowledge.h"

/* What is asked. The history ends at `to_usec`, and has been narrowed to the sandboxes that count. */
typedef struct Study {
    History history;
    const Knowledge *knowledge;
    const DeadlineRules *rules;
    StartClock clock;
    usec_t from_usec, to_usec;
} Study;

typedef enum FixState {
    FIX_UNEXPOSED, /* no sandbox has had the bug since it was known */
    FIX_OPEN,
    FIX_CLOSED,
    FIX_DISMISSED, /* by a person */
    FIX_VACATED,   /* it was open when the last sandbox left */
} FixState;

typedef enum Stage {
    STAGE_BACKPORT,
    STAGE_BUILDING,
    STAGE_WAITING,
    STAGE_ROLLING,
    STAGE_COUNT,
} Stage;

extern const char *const fix_state_names[], *const stage_names[STAGE_COUNT + 1];

typedef struct Fix {
    const Cve *cve;
    FixState state;
    Priority priority;
    const char *priority_reason;
    Remedy remedy; /* of an open one: the easiest on any kernel that has sandboxes */
    CveDates dates;
    Milestones milestones;

    usec_t since_usec; /* the start of its clock or when it became known, whichever was first */
    usec_t deadline_usec;
    bool is_overdue; /* with sandboxes still exposed */
    bool is_older_than_fleet;
    double exposure_seconds;
    usec_t stages_usec[STAGE_COUNT]; /* they add up to its latency */
} Fix;

typedef struct Fixes {
    Fix *items;
    size_t count;
} Fixes;

/* For each CVE that some kernel has open, or had dismissed. With `only`, for that one whatever it is. */
Fixes fixes_find(const Study *study, const Cve *only);
void fixes_done(Fixes *fixes);

/* One that is closed belongs to the period in which that happened. The rest belong to every period that
 * has sandboxes. */
bool fix_is_in_period(const Study *study, const Fix *fix);

/* When it first reached every sandbox, or 0. That stands even if it is open again on another channel. */
usec_t fix_covered_usec(const Fix *fix);

bool fix_is_open_on(const Fix *fix, const JudgedKernel *kernel);
Remedy fix_remedy_on(const Fix *fix, const JudgedKernel *kernel);
Curve fix_curve(const Study *study, const Fix *fix);

json_t *describe_fix(const Study *study, const Fix *fix);
json_t *describe_milestones(const Milestones *milestones, usec_t start);
json_t *describe_hours(double seconds);
