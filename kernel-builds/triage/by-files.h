/* Whether a bug that a version has is in what one build compiled, from the files that its fix touches. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/judgement.h"

/* Turns an `affected` by version into affected, not-built or review, and adds to its reason. */
void judge_by_files(const Advisory *advisory, const Subject *subject, Judgement *judgement);

/* Whether the verdict would be not-built with this config option off. */
bool is_left_out_without(const Advisory *advisory, const Subject *subject, const char *option);
