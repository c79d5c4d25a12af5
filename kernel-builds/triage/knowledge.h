/* Everything that the feeds and the operators say, joined by CVE. It points into the feeds and the notes, which must
 * outlive it. */
#pragma once

#include "kernel-builds/triage/branches.h"
#include "kernel-builds/triage/decision.h"
#include "kernel-builds/triage/feed.h"
#include "kernel-builds/triage/priority.h"

typedef struct Cve {
    const char *id;
    size_t index;             /* in the knowledge's order */
    const Advisory *advisory; /* at least one of these two is set */
    const DebianFix *debian_fix;
    usec_t as_of_usec; /* of the feed that the record is from */
    bool is_tracked;   /* it was added by hand */

    Assessment assessment;
    usec_t listed_usec;    /* as exploited; 0 if it is not, or if its list has no dates */
    usec_t disclosed_usec; /* 0 if unknown */
    const char *disclosure_source;
    bool disclosed_at_latest;

    Vector decisions;
} Cve;

/* What operators have entered. */
typedef struct Notes {
    Vector tracked; /* of Advisory */
    Vector decisions;
} Notes;

typedef struct Knowledge {
    Map by_id;
    Vector cves; /* in order of id */
    Map releases;
    Map diffs; /* by commit */
    Branches branches;
    Vector feeds;
    bool has_records, has_exploited_list;
    Vector unjudged; /* the ids on an operator's list of exploited CVEs that have no record */

    Vector merged; /* the advisories that it owns */
} Knowledge;

/* Of two records, that of the fresher feed wins. `notes` may be NULL. */
Knowledge knowledge_join(const Vector *feeds, const Notes *notes);

/* `text` is an id in any letter case. */
int knowledge_find(const Knowledge *knowledge, const char *text, const Cve **ret, Error *error);

/* Never NULL: a CVE that only a changelog names gets an empty record. */
const Advisory *cve_advisory_or_empty(const Cve *cve);
const char *cve_title(const Cve *cve);

/* Whether its id, its title or one of its files has this word in it, in any letter case. */
bool cve_mentions(const Cve *cve, const char *word);

/* When it was disclosed, or else when it was first seen. 0 if neither is known. */
usec_t cve_known_since(const Cve *cve);

/* The newest release on this version's branch that is known to fix anything. Unset if there is none. */
KernelVersion knowledge_horizon(const Knowledge *knowledge, KernelVersion version);

/* Whether the records have heard of this release. What they say of it then counts for more than a changelog. */
bool knowledge_reaches(const Knowledge *knowledge, KernelVersion release);

/* The date of the freshest feed of this kind, or 0. */
usec_t knowledge_as_of(const Knowledge *knowledge, FeedKind kind);

void knowledge_done(Knowledge *knowledge);
