/* A first pass over a tar: whether it is a whole root filesystem, and how large an image it needs. */
#pragma once

#include <stdatomic.h>

#include "lib/link/link.h"

#define IMAGE_ENTRIES_MAX 5000000
#define IMAGE_CONTENTS_SIZE_MAX (IMAGE_SIZE_MAX / 8 * 7) /* the rest is for the filesystem's own needs */
#define IMAGE_BLOCK_SIZE 4096

typedef struct ImageNeeds {
    uint64_t inodes, blocks;
} ImageNeeds;

/* -EINVAL if the tar is at fault, and -ECANCELED soon after `*cancelled` is set. That may be NULL. */
int image_survey_tar(const char *tar, const atomic_bool *cancelled, ImageNeeds *ret, Error *error);
