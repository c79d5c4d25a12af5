/* The replacement of many credentials at once. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"
#include "lib/base/vector.h"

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

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const credential_kind_names[];

extern const RecordType rotation_record;
extern const RecordType rotation_part_record;
