/* The replacement of many credentials at once. A rotation is a stored list of parts, and each is done when what is
 * observed says so, whoever brought that about. So either side may be killed, and a node may be away for weeks.
 *
 * The coordinator replaces its own keys, and nodes theirs. Secrets and API tokens are made on the operator's machine.
 */
#pragma once

#include "coordinator/incident/incidents.h"
#include "coordinator/keys.h"
#include "coordinator/secrets/vault.h"

/* A rotation that has not begun: all but its id, its incident and its times. `secrets` are names. */
Rotation *rotation_draft(const Fleet *fleet, unsigned kinds, const Vector *secrets, const char *node, usec_t now);
void rotation_free(Rotation *rotation);
DEFINE_CLEANUP(Rotation *, rotation_free)

/* One with the same parts that was begun in the last day, and that nobody saw to its end. NULL if there is none. */
Rotation *rotation_find_interrupted(const Fleet *fleet, const Rotation *draft, usec_t now);

/* Takes the draft. The caller puts the new keys to use once they are stored. */
void rotation_start(Fleet *fleet, Rotation *draft, Keys *keys, Vault *vault, const Deed *deed, usec_t now);

typedef struct PartProgress {
    uint64_t done, total;
    Vector missing; /* the first few names; they point into the fleet */
} PartProgress;

PartProgress rotation_part_progress(const Fleet *fleet, const Vault *vault, const Rotation *rotation,
                                    const RotationPart *part, usec_t now);

/* Notes the time at which each part reaches 100%. */
void rotations_advance(Fleet *fleet, const Vault *vault, usec_t now);

void rotation_record(Fleet *fleet, const Rotation *rotation, const RotationPart *part, const char *actor,
                     const char *what, usec_t now);

/* The ids of the secret's keys that earlier rotations replaced and never saw revoked. The caller frees the strings. */
Vector rotation_list_unrevoked(const Fleet *fleet, const Rotation *rotation, const RotationPart *part);

/* An operator says that a key is revoked at its provider: by the provider's id, or by the secret's version. */
void rotations_note_revoked(Fleet *fleet, const char *name, const char *key_id);
void rotations_note_version_revoked(Fleet *fleet, Secret *secret, uint64_t version);

/* Whether its old key may still work at a provider, whatever the nodes have. */
bool rotation_part_leaves_key(const RotationPart *part);

/* Whether one of its quarantined nodes had this secret's real key. */
bool rotation_revokes_first(const Fleet *fleet, const Rotation *rotation, const RotationPart *part);
