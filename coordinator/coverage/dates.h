/* The dates on a CVE's way from upstream to the coordinator. Each names its source, and an unknown one stays so. */
#pragma once

#include "coordinator/coverage/history.h"
#include "kernel-builds/triage/knowledge.h"

/* Where latency is counted from. */
typedef enum StartClock {
    CLOCK_UPSTREAM,
    CLOCK_BRANCH,
    CLOCK_DISCLOSURE,
    START_CLOCK_COUNT
} StartClock;
extern const char *const start_clock_names[START_CLOCK_COUNT + 1];

typedef struct Date {
    usec_t time_usec; /* 0 if unknown */
    const char *source;
    char version[64];
    bool at_latest; /* it happened then or earlier */
} Date;

typedef struct CveDates {
    Date starts[START_CLOCK_COUNT];
    Date built, published;
    const JudgedKernel *closing; /* NULL if no kernel closes it */
} CveDates;

CveDates dates_of_cve(const History *history, const Knowledge *knowledge, const Cve *cve);
Date date_of_release(const History *history, const Knowledge *knowledge, KernelVersion version);

json_t *describe_date(const Date *date);
