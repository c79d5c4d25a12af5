/* Whether the source's own changelog, and the patches on top of it, change what the version alone says. */
#pragma once

#include "kernel-builds/evidence/subject.h"
#include "kernel-builds/triage/judgement.h"
#include "kernel-builds/triage/knowledge.h"

/* Closes what they fix, and reopens what they revert. */
void judge_by_patches(const Knowledge *knowledge, const Cve *cve, const Subject *subject, Judgement *judgement);
