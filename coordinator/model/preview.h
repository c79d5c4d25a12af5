/* A port of a sandbox that has an HTTPS address. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef struct Preview {
    char *label;   /* random; its host name begins with it */
    char *origin;  /* what follows that in its address */
    char *sandbox; /* its id */
    uint32_t port;
    char *key_hash;   /* "" if it is public */
    char *token_hash; /* of whoever made it, with whose token it ends */
    usec_t created_usec, expires_usec;
} Preview;

extern const RecordType preview_record;
