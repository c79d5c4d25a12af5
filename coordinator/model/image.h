/* A root filesystem that sandboxes are made from. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

#define DEFAULT_IMAGE "default"

typedef struct Image {
    char *name;
    char *digest;
    uint64_t size;
    usec_t imported_usec;
} Image;

extern const RecordType image_record;
