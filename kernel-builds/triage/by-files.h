/* Whether a bug that a version has is in what one build compiled, from the files that its fix touches. */
#pragma once

#include "kernel-builds/triage/verdict.h"

/* Turns an `affected` by version into affected, not-built or review, and adds to its reason. */
void judge_by_files(const Advisory *advisory, const Subject *subject, Judgement *judgement);

/* Whether that would be not-built if this config option was off. */
bool is_left_out_without(const Advisory *advisory, const Subject *subject, const char *option);
