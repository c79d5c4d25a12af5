/* The commits that make up a CVE's fix. Each branch has its own, and any one branch's whole set will do. */
#pragma once

#include "kernel-builds/triage/knowledge.h"

/* A list of texts, each the ids of one set with commas between. The set of the branch nearest to `version` comes
 * first, and mainline's last. */
Vector fix_commit_sets(const Advisory *advisory, KernelVersion version);

/* The diffs of the first set that has all of its own, or none. */
Vector fix_diffs(const Knowledge *knowledge, const Advisory *advisory, KernelVersion version);
