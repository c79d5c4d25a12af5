#include "coordinator/model/advisory.h"

#include "coordinator/model/columns.h"
#include "kernel-builds/triage/decision.h"

static const Attribute feed_attributes[] = {
    TEXT(FeedSource, name),
    ENUM(FeedSource, kind, feed_kind_names),
    TEXT(FeedSource, url),
    TEXT(FeedSource, revision),
    NUMBER(FeedSource, records),
    NUMBER(FeedSource, kept),
    TEXT(FeedSource, defects),
    TEXT(FeedSource, etag),
    TEXT(FeedSource, last_modified),
    NUMBER(FeedSource, as_of_usec),
    NUMBER(FeedSource, synced_usec),
    TEXT(FeedSource, error),
    {0},
};

const RecordType feed_record = {
    .table = "feeds",
    .size = sizeof(FeedSource),
    .key_count = 1,
    .attributes = feed_attributes,
};

static const Attribute tracked_attributes[] = {
    TEXT(TrackedCve, id), TEXT(TrackedCve, advisory), TEXT(TrackedCve, author), NUMBER(TrackedCve, added_usec), {0},
};

const RecordType tracked_record = {
    .table = "tracked_cves",
    .size = sizeof(TrackedCve),
    .key_count = 1,
    .attributes = tracked_attributes,
};

static const Attribute decision_attributes[] = {
    TEXT(Decision, id),
    TEXT(Decision, cve),
    ENUM(Decision, basis, verdict_names),
    ENUM(Decision, verdict, verdict_names),
    ENUM(Decision, priority, priority_names),
    TEXT(Decision, reason),
    TEXT(Decision, author),
    TEXT(Decision, token),
    NUMBER(Decision, time_usec),
    {0},
};

const RecordType decision_record = {
    .table = "decisions",
    .size = sizeof(Decision),
    .key_count = 1,
    .attributes = decision_attributes,
};

static const Attribute containment_attributes[] = {
    TEXT(Containment, cve),
    TEXT(Containment, policy),
    TEXT(Containment, author),
    NUMBER(Containment, ordered_usec),
    {0},
};

const RecordType containment_record = {
    .table = "containments",
    .size = sizeof(Containment),
    .key_count = 1,
    .attributes = containment_attributes,
};
