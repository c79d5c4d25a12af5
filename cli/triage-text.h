/* A triage report for a person: the funnel, what to read first, and what to do next. */
#pragma once

#include "kernel-builds/triage/report.h"

void print_triage_text(const json_t *report, const ReportRequest *request);

/* What rank_options() gave. */
void print_options(const json_t *options);
