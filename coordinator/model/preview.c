#include "coordinator/model/preview.h"

#include "coordinator/model/columns.h"

static const Attribute preview_attributes[] = {
    TEXT(Preview, label),          TEXT(Preview, origin),         TEXT(Preview, sandbox),
    NUMBER(Preview, port),         TEXT(Preview, key_hash),       TEXT(Preview, token_hash),
    NUMBER(Preview, created_usec), NUMBER(Preview, expires_usec), {0},
};

const RecordType preview_record = {
    .table = "previews",
    .size = sizeof(Preview),
    .key_count = 1,
    .attributes = preview_attributes,
};
