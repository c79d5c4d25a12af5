/* Whether the patches on top of a version change what the version alone says. */
#pragma once

#include "kernel-builds/triage/verdict.h"

/* Closes what they fix, and reopens what they revert. */
void judge_by_patches(const Cve *cve, const Subject *subject, Judgement *judgement);
