#include "coordinator/model/image.h"

#include "coordinator/model/columns.h"

static const Attribute image_attributes[] = {
    TEXT(Image, name),   TEXT(Image, digest),        NUMBER(Image, size),   NUMBER(Image, imported_usec),
    TEXT(Image, origin), TEXT(Image, source_digest), TEXT(Image, settings), {0},
};

const RecordType image_record = {
    .table = "images",
    .size = sizeof(Image),
    .key_count = 1,
    .attributes = image_attributes,
};
