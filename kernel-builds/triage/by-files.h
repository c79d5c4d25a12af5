/* Whether a bug that a version has is in what one build compiled, from the files that its fix touches. */
#pragma once

#include "kernel-builds/triage/verdict.h"

/* Turns an `affected` by version into affected, not-built or review, and adds to its reason. */
void judge_by_files(const Advisory *advisory, const Subject *subject, Judgement *judgement);
