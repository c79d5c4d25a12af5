/* Which diffs could still change a verdict. */
#pragma once

#include "kernel-builds/triage/verdict.h"

/* For each CVE that is open and lacks its diffs, puts into `wanted`, by its id, the sets that are worth fetching. */
void list_wanted_diffs(const Knowledge *knowledge, const Judgements *judgements, json_t *wanted);
