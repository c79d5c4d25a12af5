#include "coordinator/model/identity.h"

#include "coordinator/model/columns.h"
#include "lib/client/audit.h"

static const Attribute identity_attributes[] = {
    TEXT(Identity, fleet),           NUMBER(Identity, epoch),    ROUNDS(Identity),
    NUMBER(Identity, audit_count),   TEXT(Identity, audit_hash), NUMBER(Identity, audit_base),
    TEXT(Identity, audit_base_hash), TEXT(Identity, key_hash),   {0},
};

const RecordType identity_record = {
    .table = "fleet",
    .size = sizeof(Identity),
    .key_count = 1,
    .attributes = identity_attributes,
};

static const Attribute keys_attributes[] = {
    NUMBER(StoredKeys, id),       TEXT(StoredKeys, certificate), TEXT(StoredKeys, tls_key),
    TEXT(StoredKeys, succession), TEXT(StoredKeys, link_key),    {0},
};

const RecordType keys_record = {
    .table = "keys",
    .size = sizeof(StoredKeys),
    .key_count = 1,
    .attributes = keys_attributes,
};
