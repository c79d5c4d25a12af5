/* The kinds of record that the coordinator stores. Each is described in a header of its own. */
#pragma once

#include "coordinator/model/advisory.h"
#include "coordinator/model/alarm.h"
#include "coordinator/model/audit-entry.h"
#include "coordinator/model/cohort.h"
#include "coordinator/model/event.h"
#include "coordinator/model/host-release.h"
#include "coordinator/model/identity.h"
#include "coordinator/model/image.h"
#include "coordinator/model/incident.h"
#include "coordinator/model/kernel.h"
#include "coordinator/model/preview.h"
#include "coordinator/model/rollout.h"
#include "coordinator/model/rotation.h"
#include "coordinator/model/sandbox.h"
#include "coordinator/model/secret.h"
#include "coordinator/model/tenant.h"
#include "coordinator/model/token.h"

/* In the order in which they are loaded. */
typedef enum RecordKind {
    RECORD_IDENTITY,
    RECORD_KEYS,
    RECORD_TENANT,
    RECORD_TOKEN,
    RECORD_INCIDENT,
    RECORD_ROTATION,
    RECORD_ROTATION_PART,
    RECORD_NODE,
    RECORD_KERNEL,
    RECORD_REVOCATION,
    RECORD_IMAGE,
    RECORD_CHANNEL,
    RECORD_POLICY,
    RECORD_SECRET,
    RECORD_HOLDING,
    RECORD_CUSTODY,
    RECORD_PROFILE,
    RECORD_SANDBOX,
    RECORD_RELOCATION,
    RECORD_PREVIEW,
    RECORD_HOST_RELEASE,
    RECORD_TRAFFIC,
    RECORD_ALARM,
    RECORD_EVENT,
    RECORD_BOOKMARK,
    RECORD_ROLLOUT,
    RECORD_FEED,
    RECORD_TRACKED,
    RECORD_DECISION,
    RECORD_CONTAINMENT,
    RECORD_COHORT,
    RECORD_SAMPLE,
    RECORD_AUDIT, /* neither this nor what follows is ever loaded */
    RECORD_USAGE,
    RECORD_KIND_COUNT,
} RecordKind;

extern const RecordType *const record_types[RECORD_KIND_COUNT];

/* Zeroed, with "" in every string. */
void *record_new(RecordKind kind);

/* These two go by the stored fields alone. */
void *record_copy(RecordKind kind, const void *record);
bool record_equal(RecordKind kind, const void *a, const void *b);

void record_free(RecordKind kind, void *record);
