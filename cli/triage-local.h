/* Triage with no coordinator: the feeds and the kernel are named on the command line. */
#pragma once

#include "cli/command.h"
#include "kernel-builds/triage/report.h"

int triage_locally(Invocation *invocation, const ReportRequest *request, json_t **ret);
