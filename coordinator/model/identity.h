/* The fleet's own record, and the coordinator's keys. */
#pragma once

#include "coordinator/model/node.h"

typedef struct Identity {
    char *fleet;
    uint64_t epoch;    /* grows each time a coordinator takes the lead */
    NodeRounds rounds; /* that are wanted */
    uint64_t audit_count;
    char *audit_hash;
    uint64_t audit_base; /* the last entry that has been pruned */
    char *audit_base_hash;
    char *key_hash; /* of the at-rest key; "" takes any */
} Identity;

typedef struct StoredKeys {
    uint64_t id;                 /* there is one */
    char *certificate, *tls_key; /* PEM */
    char *succession;            /* a JSON list */
    char *link_key;              /* secret, in base64 */
} StoredKeys;

extern const RecordType identity_record;
extern const RecordType keys_record;
