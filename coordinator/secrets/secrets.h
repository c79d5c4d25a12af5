/* Secrets: their values, versions and terms. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/secrets/vault.h"

#define ALL_OLD_VERSIONS 0

/* What is NULL stays as it is. */
typedef struct SecretChange {
    const char *value, *key_id;
    const Terms *terms;
    const Vector *attachers; /* the names of the tokens that may give it to a sandbox; none for any operator */
    bool replaces_terms;     /* and takes none of them from the old */
} SecretChange;

/* Makes it if need be, and then gives 1. A new value also ends a revocation. An operator may change only the value. */
int secret_change(Fleet *fleet, const Caller *caller, const Vault *vault, const char *name, const SecretChange *change,
                  Error *error);

/* Its value is erased. Its sandboxes keep the grant, and are refused. */
int secret_revoke(Fleet *fleet, const Caller *caller, Secret *secret, Error *error);
int secret_remove(Fleet *fleet, const Caller *caller, Secret *secret, Error *error);

/* A key that was replaced or revoked here still works at its provider, until an operator says otherwise. */
size_t secret_count_unrevoked(const Secret *secret);
void secret_note_revoked_upstream(Fleet *fleet, Secret *secret, uint64_t version);

/* Encrypts each again under the vault's key. The second makes a new key first. */
void secrets_reseal(Fleet *fleet, const Vault *vault);
int secrets_change_key(Fleet *fleet, Vault *vault, Error *error);

/* Whether nodes can be given it. */
bool secret_is_usable(const Secret *secret);
