/* What an operator can do about a CVE that is open. */
#pragma once

#include "kernel-builds/triage/judgement.h"
#include "kernel-builds/triage/knowledge.h"

/* Fills in the judgement's remedy, from the releases that the feeds know. */
void find_remedy(const Knowledge *knowledge, const Cve *cve, KernelVersion version, Judgement *judgement);
