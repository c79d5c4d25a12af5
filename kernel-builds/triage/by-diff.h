/* Whether the code that a fix changes is in a build. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/judgement.h"

/* `diffs` are those of the whole fix. False, with the judgement as it was, if they do not decide. */
bool judge_by_diffs(const Advisory *advisory, const Vector *diffs, const Subject *subject, Judgement *judgement);
