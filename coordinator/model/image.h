/* A root filesystem that sandboxes are made from. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

#define DEFAULT_IMAGE "default"

typedef struct Image {
    char *name; /* its full name */
    char *digest;
    uint64_t size;
    usec_t imported_usec;
    char *origin;        /* where it came from, as its importer said */
    char *source_digest; /* of the container image that it was made of, or "" */
    char *settings;      /* JSON, as lib/machine/image-settings.h has it; "" for none */
} Image;

extern const RecordType image_record;
