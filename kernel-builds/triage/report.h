/* Triage's result as JSON: the same from the command line alone and from a coordinator. */
#pragma once

#include "kernel-builds/triage/verdict.h"

/* Lists the open CVEs, or with `all` every one. */
json_t *triage_report(const Knowledge *knowledge, const Judgements *judgements, bool all);

/* Adds to `warnings` whatever makes these verdicts less than they seem. */
void triage_add_warnings(const Knowledge *knowledge, const Judgements *judgements, json_t *warnings);

json_t *json_version(KernelVersion version);
