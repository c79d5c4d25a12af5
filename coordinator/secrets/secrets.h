/* Secrets: their versions, and who may give them to a sandbox. */
#pragma once

#include "coordinator/fleet/fleet.h"
#include "coordinator/secrets/vault.h"

/* What is NULL stays as it is. */
typedef struct SecretChange {
    const char *value, *key_id;
    const Terms *terms;
    const char *attachers;
    const char *author;
    bool replaces_terms; /* and takes none of them from the old */
} SecretChange;

int secret_find(const Fleet *fleet, const char *name, Secret **ret, Error *error);

/* Makes it if need be, and then gives 1. A new value also ends a revocation. */
int secret_change(Fleet *fleet, const Vault *vault, const char *name, const SecretChange *change, usec_t now,
                  Error *error);

/* Its value is erased. Its sandboxes keep the grant, and are refused. */
void secret_revoke(Fleet *fleet, Secret *secret, const char *author, usec_t now);
#define ALL_OLD_VERSIONS 0

/* A key that was replaced or revoked here still works at its provider, until an operator says otherwise. */
size_t secret_count_unrevoked(const Secret *secret);
void secret_note_revoked_upstream(Fleet *fleet, Secret *secret, uint64_t version);

int secret_remove(Fleet *fleet, Secret *secret, Error *error);

/* Encrypts each again under the vault's key. The second makes a new key first. */
void secrets_reseal(Fleet *fleet, const Vault *vault);
int secrets_change_key(Fleet *fleet, Vault *vault, Error *error);

/* Whether nodes can be given it. */
bool secret_is_usable(const Secret *secret);

bool secret_may_attach(const Secret *secret, Role role, const char *token_id);

/* Whether these can be one sandbox's. */
int secrets_check_together(const Fleet *fleet, const Vector *names, Error *error);
