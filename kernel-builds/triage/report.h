/* Triage's result as JSON: the same from the command line alone and from a coordinator. */
#pragma once

#include "kernel-builds/triage/verdict.h"

typedef enum Listing {
    LIST_OPEN,
    LIST_ALL,
    LIST_NONE,
} Listing;

typedef struct ReportRequest {
    Listing listing;
    unsigned verdicts, priorities, remedies; /* a bit for each that is to be listed; 0 for any */
    usec_t since_usec;                       /* 0 for any time */
    const char *search;                      /* words that each listed CVE must have; may be NULL */
    uint64_t offset, limit;                  /* of that list; a limit of 0 for all of it */
    const Judgements *against;               /* another kernel's, to compare with; may be NULL */
    json_t *options;                         /* what rank_options() gave, which the report takes; may be NULL */
    usec_t now;
} ReportRequest;

/* Each is a list of names with commas between, or NULL. */
int report_read_filters(const char *verdicts, const char *priorities, const char *remedies, ReportRequest *request,
                        Error *error);

/* The CVEs that most need reading come first. */
json_t *triage_report(const Knowledge *knowledge, const Judgements *judgements, const ReportRequest *request);

/* One CVE on one kernel, and what is known of it whatever the kernel. */
json_t *describe_judgement(const Cve *cve, const Judgement *judgement);
json_t *describe_cve(const Cve *cve);
/* Adds a kernel's verdict and its warnings to the lists "kernels" and "warnings" of what describe_cve() gave. */
void describe_cve_on_kernel(json_t *described, const Knowledge *knowledge, const Cve *cve, const Judgements *judgements,
                            usec_t now);

json_t *describe_judged_kernel(const Judgements *judgements);

/* A count for each remedy, of the CVEs that are known to be open. With no records a count of none is null. */
json_t *describe_remedies(const Knowledge *knowledge, const uint64_t *counts);

/* Adds to `warnings` each reason why these verdicts may be incomplete or out of date. */
void triage_add_warnings(const Knowledge *knowledge, const Judgements *judgements, usec_t now, json_t *warnings);
