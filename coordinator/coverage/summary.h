/* The figures over many fixes. docs/latency.md defines each. */
#pragma once

#include "coordinator/coverage/fixes.h"
#include "kernel-builds/triage/advisory.h"

#define ANY_PRIORITY PRIORITY_COUNT

json_t *summary_describe(const Study *study, const Fixes *fixes, Priority priority);

/* For each kernel that was published by the period's end, and had not reached the whole fleet before its start. */
json_t *summary_list_releases(const Study *study, const Fixes *fixes);
