/* Whether a bug is in a build, from its record alone, where the listed files leave that open and there is no diff.
 *
 * Each sign is sometimes wrong. So one only puts a CVE lower in the list, and it takes two to close it. None closes a
 * CVE whose title names a function that became code. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/judgement.h"

void judge_by_signs(const Advisory *advisory, const Subject *subject, Judgement *judgement);
