/* The records of incident response. model.h has the rest, and the rules for all. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/vector.h"

typedef struct Incident {
    uint64_t id; /* 1, 2, 3, ... */
    char *title, *author, *resolution;
    char *rule; /* the kind of alarm that opened it, or "" */
    usec_t opened_usec, closed_usec;
    char *nodes, *secrets; /* that were quarantined, and that were exposed; with commas between */

    char *drill_name; /* of its secret and its policy; "" unless it is a drill */
    char *drill_node;
    char *drill_result; /* JSON */
    bool is_cleared;    /* nothing of the drill's is left */
} Incident;

static inline bool incident_is_drill(const Incident *incident) {
    return incident->drill_name[0] != '\0';
}

/* In the order in which a rotation takes them. New secrets must not be stored under the old key. */
typedef enum CredentialKind {
    CREDENTIAL_AT_REST_KEY,
    CREDENTIAL_CERTIFICATE,
    CREDENTIAL_LINK_KEY,
    CREDENTIAL_API_TOKENS,
    CREDENTIAL_NODE_KEYS,
    CREDENTIAL_BROKER_CA,
    CREDENTIAL_TASK_TOKENS,
    CREDENTIAL_SECRETS,
    CREDENTIAL_KIND_COUNT,
} CredentialKind;

extern const char *const credential_kind_names[];

typedef struct Rotation {
    uint64_t id; /* 1, 2, 3, ... */
    uint64_t incident, round;
    char *node;         /* whose secrets it is about, or "" */
    bool revokes_first; /* a node had the real keys, so they are ended at their providers before they are replaced */
    char *author;
    usec_t started_usec;
    usec_t ended_usec; /* when its command had done what it could */

    Vector parts;
} Rotation;

/* One kind of credential, or one secret. */
typedef struct RotationPart {
    uint64_t rotation, number;
    CredentialKind kind;
    usec_t done_usec;
    char *problem;

    char *secret;
    uint64_t version; /* that is to be replaced */
    char *key_id;
    bool is_minting, is_revoked_upstream;
} RotationPart;

typedef struct AuditEntry {
    uint64_t id; /* 1, 2, 3, ... */
    usec_t time_usec;
    char *actor, *action, *subject, *detail;
    uint64_t incident;
    bool is_drill;
    char *hash;
} AuditEntry;
