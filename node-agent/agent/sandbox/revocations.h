/* The kernels that this node will never boot again. No message takes one off the list. */
#pragma once

#include "lib/base/map.h"
#include "lib/bundle/minisign.h"
#include "lib/link/link.h"

typedef struct Revocations {
    Map digests;
    uint64_t offered_hash; /* their part of the heartbeat's digest */
    Error problem;         /* with one of those that were last offered */
} Revocations;

int revocations_load(Revocations *revocations, Error *error);

/* Keeps those that a trusted key has signed. */
void revocations_take(Revocations *revocations, const Keyring *trusted, SignedRevocation *const *offered, size_t count);

bool revocations_contain(const Revocations *revocations, const char *digest);
