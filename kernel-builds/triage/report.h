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
    usec_t since_usec;         /* 0 for any time */
    const Judgements *against; /* another kernel's, to compare with; may be NULL */
    json_t *options;           /* what rank_options() gave, which the report takes; may be NULL */
    usec_t now;
} ReportRequest;

/* The most dangerous CVEs come first. */
json_t *triage_report(const Knowledge *knowledge, const Judgements *judgements, const ReportRequest *request);

/* One CVE on one kernel, and what is known of it whatever the kernel. */
json_t *describe_judgement(const Cve *cve, const Judgement *judgement);
json_t *describe_cve(const Cve *cve);
json_t *describe_judged_kernel(const Judgements *judgements);

/* Adds to `warnings` each reason why these verdicts may be incomplete or out of date. */
void triage_add_warnings(const Knowledge *knowledge, const Judgements *judgements, usec_t now, json_t *warnings);
