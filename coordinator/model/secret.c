#include "coordinator/model/secret.h"

#include "coordinator/model/columns.h"

static void free_unstored(void *record) {
    Secret *secret = record;

    terms_done(&secret->parsed);
    map_done(&secret->holdings);
}

static const Attribute secret_attributes[] = {
    TEXT(Secret, name),
    TEXT(Secret, id),
    NUMBER(Secret, version),
    TEXT(Secret, terms),
    TEXT(Secret, ciphertext),
    TEXT(Secret, key_id),
    TEXT(Secret, old_key_id),
    TEXT(Secret, attachers),
    TEXT(Secret, author),
    NUMBER(Secret, changed_usec),
    MILESTONES(Secret),
    TEXT(Secret, unrevoked_versions),
    {0},
};

const RecordType secret_record = {
    .table = "secrets",
    .size = sizeof(Secret),
    .key_count = 1,
    .attributes = secret_attributes,
    .free_unstored = free_unstored,
};

static const Attribute holding_attributes[] = {
    TEXT(Holding, secret_name), TEXT(Holding, node_name), NUMBER(Holding, since_usec), {0}};

const RecordType holding_record = {
    .table = "holdings",
    .size = sizeof(Holding),
    .key_count = 2,
    .attributes = holding_attributes,
};

static const Attribute custody_attributes[] = {TEXT(Custody, id), TEXT(Custody, node), TEXT(Custody, secret), {0}};

const RecordType custody_record = {
    .table = "custody",
    .size = sizeof(Custody),
    .key_count = 1,
    .attributes = custody_attributes,
};
