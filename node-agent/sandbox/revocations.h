/* The kernels that this node will never boot again. No message takes one off the list. */
#pragma once

#include "common/map.h"
#include "proto/link.h"
#include "proto/minisign.h"

typedef struct Revocations {
    Map digests;
    uint64_t offered_hash; /* their term in the heartbeat's digest */
    Error problem;         /* with one of those that were last offered */
} Revocations;

int revocations_load(Revocations *revocations, Error *error);

/* Keeps those that a trusted key has signed. */
void revocations_take(Revocations *revocations, const Keyring *trusted, SignedRevocation *const *offered, size_t count);

bool revocations_contain(const Revocations *revocations, const char *digest);
