/* Whether a version has a bug, from the record's ranges alone.
 *
 * A mainline release is inherited by every later branch. A stable release speaks for its own branch only:
 * both a fix, and a backport that brought the bug in. */
#pragma once

#include "kernel-builds/triage/judgement.h"

/* never-affected, fixed, affected or review. */
Judgement judge_by_version(const Advisory *advisory, KernelVersion version);

/* The last time that the bug came into this version's history. Unset if it never did, or nobody knows when. */
KernelVersion version_that_introduced(const Advisory *advisory, KernelVersion version);
