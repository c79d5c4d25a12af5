/* A secret, and which nodes hold it or ever held it. */
#pragma once

#include "coordinator/model/milestone.h"
#include "coordinator/model/node.h"
#include "lib/secret/secret.h"

typedef struct Secret {
    char *name;
    char *id;                  /* of this edition of its value and terms */
    uint64_t version;          /* of its value */
    char *terms;               /* in their normal form */
    char *ciphertext;          /* "" once it is revoked */
    char *key_id, *old_key_id; /* what its provider calls this version, and the one before */
    char *unrevoked_versions;  /* replaced, and not known to be revoked at the provider; with commas between */
    char *attachers;           /* owners' ids, with commas between; "" for any operator */
    char *author;
    usec_t changed_usec;
    usec_t reached_usec[MILESTONE_COUNT]; /* when each share of the nodes had this edition */

    Terms parsed;
    bool is_unreadable;
    Map holdings; /* by node */
    uint64_t confirmed;
} Secret;

/* A node that needs a secret, or may still hold it. It lasts until the node has said that the key is gone. */
typedef struct Holding {
    char *secret_name, *node_name;
    usec_t since_usec;

    Secret *secret;
    Node *node;
    uint64_t sandboxes; /* that need it now */
    bool is_confirmed;
} Holding;

/* A node that has ever been sent a secret. It outlasts the secret. */
typedef struct Custody {
    char *id;
    char *node, *secret;
} Custody;

#define CUSTODY_ID "%s %s"

extern const RecordType secret_record;
extern const RecordType holding_record;
extern const RecordType custody_record;
