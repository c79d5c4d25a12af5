/* Everything that several feeds say, joined by CVE. It borrows from the feeds. */
#pragma once

#include "kernel-builds/triage/feed.h"

typedef struct Cve {
    const char *id;
    size_t index;             /* in the knowledge's order */
    const Advisory *advisory; /* at least one of these two is set */
    const DebianFix *debian_fix;
} Cve;

typedef struct Knowledge {
    Map by_id;
    Vector cves; /* in order of id */
    Map releases;
    bool has_records;
} Knowledge;

/* Where feeds disagree, a later one wins. */
Knowledge knowledge_join(const Vector *feeds);

const char *cve_title(const Cve *cve);

/* The newest release on this version's branch that is known to fix anything. Unset if there is none. */
KernelVersion knowledge_horizon(const Knowledge *knowledge, KernelVersion version);

void knowledge_done(Knowledge *knowledge);
