/* The replacement of many credentials at once. A rotation is a stored list of parts, and each is done when what is
 * observed says so, whoever brought that about. So either side may be killed, and a node may be away for weeks.
 *
 * The coordinator replaces its own keys, and nodes theirs. Secrets and API tokens are made on the operator's machine.
 */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/secrets/vault.h"

typedef struct PartProgress {
    uint64_t done, total;
    Vector missing; /* the first few names; they point into the fleet */
} PartProgress;

PartProgress rotation_part_progress(const Fleet *fleet, const Vault *vault, const Rotation *rotation,
                                    const RotationPart *part, usec_t now);

/* Notes the time at which each part reaches 100%. */
void rotations_advance(Fleet *fleet, const Vault *vault, usec_t now);

/* The ids of the secret's keys that earlier rotations replaced and never saw revoked. The caller frees the strings. */
Vector rotation_list_unrevoked(const Fleet *fleet, const Rotation *rotation, const RotationPart *part);

/* Whether its old key may still work at a provider, whatever the nodes have. */
bool rotation_part_leaves_key(const RotationPart *part);

/* Whether one of its quarantined nodes had this secret's real key. */
bool rotation_revokes_first(const Fleet *fleet, const Rotation *rotation, const RotationPart *part);

int rotation_find(const Fleet *fleet, const char *reference, Rotation **ret, Error *error);
int rotation_find_secret(const Rotation *rotation, const char *name, RotationPart **ret, Error *error);

/* The operator's command has done what it could. */
int rotation_end(Fleet *fleet, const Caller *caller, const Vault *vault, Rotation *rotation, Error *error);

/* What happens at a provider is known only on the operator's word. `key_id` is NULL for the part's own old key. */
int rotation_note_minting(Fleet *fleet, const Caller *caller, RotationPart *part, Error *error);
int rotation_note_revoked(Fleet *fleet, const Caller *caller, RotationPart *part, const char *key_id, Error *error);

/* The same outside any rotation, by the secret's version or for ALL_OLD_VERSIONS. */
int secret_confirm_revoked(Fleet *fleet, const Caller *caller, Secret *secret, uint64_t version, Error *error);
