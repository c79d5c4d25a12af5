/* An operator's order to contain whatever is exposed to a CVE. Each call finishes, with no outcome, once the sandboxes
 * have their new policies. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/coverage/deadlines.h"

#define CONTAINMENTS_MAX 1000

/* `policy` is NULL for the deadlines' own, or else for no access. */
int cve_contain(Deadlines *deadlines, const char *cve, const char *policy, PendingCall *call);
int cve_lift_containment(Deadlines *deadlines, const char *cve, PendingCall *call);
