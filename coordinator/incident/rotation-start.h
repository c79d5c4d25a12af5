/* Which credentials a rotation replaces, and starting it. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/access/keys.h"
#include "coordinator/secrets/vault.h"

typedef struct RotationRequest {
    /* At most one of these. With none, it is about the secrets that the incident exposed. */
    bool all;
    unsigned kinds;   /* a bit for each CredentialKind */
    const char *node; /* the secrets that it ever held */

    uint64_t incident; /* 0 to choose one, or to open one */
} RotationRequest;

/* What rotation_start() would do. The caller frees it. */
int rotation_plan(const Fleet *fleet, const RotationRequest *request, Rotation **ret, Error *error);
void rotation_free(Rotation *rotation);
DEFINE_CLEANUP(Rotation *, rotation_free)

/* One with the same parts that was begun in the last day, and that nobody saw to its end. NULL if there is none. */
Rotation *rotation_find_interrupted(const Fleet *fleet, const Rotation *draft, usec_t now);

/* 1 if it is new, and 0 if it goes on with one that was interrupted. The coordinator puts its new keys to use once they
 * are stored. */
int rotation_start(Fleet *fleet, const Caller *caller, Keys *keys, Vault *vault, const RotationRequest *request,
                   Rotation **ret, Error *error);
