/* Makes an ext4 image from the tar of a root filesystem, or of a container image. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/base/json.h"

typedef struct Conversion {
    int source_fd;
    int image_fd, scratch_fd; /* of empty files; the first is closed */
    uint64_t size_max;

    /* What it found. The caller frees the settings, which stay NULL if there are none. */
    Digest source_digest;
    json_t *settings;
} Conversion;

/* Opens no file. -EINVAL if the source is at fault. */
int image_convert(Conversion *conversion, Error *error);
