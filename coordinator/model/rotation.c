#include "coordinator/model/rotation.h"

#include "coordinator/model/columns.h"

const char *const credential_kind_names[] = {"at-rest-key", "certificate", "link-key", "api-tokens", "node-keys",
                                             "broker-ca",   "task-tokens", "secrets",  NULL};

static void free_unstored(void *record) {
    Rotation *rotation = record;

    VECTOR_FOREACH(RotationPart, part, &rotation->parts)
        record_type_free(&rotation_part_record, part);
    vector_done(&rotation->parts);
}

static const Attribute rotation_attributes[] = {
    NUMBER(Rotation, id),           NUMBER(Rotation, incident),    NUMBER(Rotation, round),
    TEXT(Rotation, node),           FLAG(Rotation, revokes_first), TEXT(Rotation, author),
    NUMBER(Rotation, started_usec), NUMBER(Rotation, ended_usec),  {0},
};

const RecordType rotation_record = {
    .table = "rotations",
    .size = sizeof(Rotation),
    .key_count = 1,
    .attributes = rotation_attributes,
    .free_unstored = free_unstored,
};

static const Attribute rotation_part_attributes[] = {
    NUMBER(RotationPart, rotation),
    NUMBER(RotationPart, number),
    ENUM(RotationPart, kind, credential_kind_names),
    NUMBER(RotationPart, done_usec),
    TEXT(RotationPart, problem),
    TEXT(RotationPart, secret),
    NUMBER(RotationPart, version),
    TEXT(RotationPart, key_id),
    FLAG(RotationPart, is_minting),
    FLAG(RotationPart, is_revoked_upstream),
    {0},
};

const RecordType rotation_part_record = {
    .table = "rotation_parts",
    .size = sizeof(RotationPart),
    .key_count = 2,
    .attributes = rotation_part_attributes,
};
