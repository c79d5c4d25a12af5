/* Secrets' values at rest. Each is encrypted under a key that is not in the database, and is bound to its name and its
 * terms: whoever can write the database still cannot point a key at another host. */
#pragma once

#include "coordinator/model/secret.h"
#include "lib/base/digest.h"

typedef struct Vault {
    const char *path;
    uint8_t *key;     /* in locked memory */
    uint8_t *old_key; /* NULL unless the key is being changed */
    bool is_stale;    /* another coordinator has changed the key, so nothing may be stored under this one */
} Vault;

/* With `may_create`, a missing file is made. */
int vault_open(const char *path, bool may_create, Vault *ret, Error *error);
void vault_close(Vault *vault);

/* The database keeps this, so that coordinators can tell whether they have the same key. */
Digest vault_key_hash(const Vault *vault);
bool vault_has_key(const Vault *vault, const char *hash);
int vault_check_not_stale(const Vault *vault, Error *error);

/* Until the old key is dropped the file holds both, so that a crash at any moment loses no secret. */
int vault_change_key(Vault *vault, Error *error);

/* Once nothing that is stored needs it. It does nothing if there is none. */
int vault_drop_old_key(Vault *vault, Error *error);

/* Sets its `ciphertext`, for its name, id and terms as they now are. */
void vault_encrypt(const Vault *vault, Secret *secret, const char *value);

/* NULL if it has none, or if the key or the record is not what it was. Free it with text_wipep(). */
char *vault_decrypt(const Vault *vault, const Secret *secret);
