/* How dangerous a CVE is, whatever the kernel: by general rules, from its CVSS vector, who can reach it, its class and
 * its subsystem. The rules lean towards `escalation`, because two in three records have no score. */
#pragma once

#include "kernel-builds/triage/advisory.h"

typedef struct Assessment {
    Priority priority;
    const char *reason;
} Assessment;

/* All but `exploited` by a list, which the record cannot know. */
Assessment advisory_assess(const Advisory *advisory);
