/* A first pass over a tar: whether it is fit to be a root filesystem or a layer of one, and how much room it needs. */
#pragma once

#include <limits.h>

#include "lib/base/archive.h"
#include "lib/base/vector.h"
#include "lib/link/link.h"

#define IMAGE_ENTRIES_MAX 5000000
#define IMAGE_CONTENTS_SIZE_MAX (IMAGE_SIZE_MAX / 8 * 7) /* the rest is for the filesystem's own needs */
#define IMAGE_BLOCK_SIZE 4096
#define WHITEOUT_BYTES_MAX (32 * MIB) /* their paths are kept in memory */

/* In a layer, such a name hides the rest of it in the layers below. The second hides all of its folder. */
#define WHITEOUT_PREFIX ".wh."
#define WHITEOUT_OF_ALL ".wh..wh..opq"

typedef struct ImageNeeds {
    uint64_t inodes, blocks;
} ImageNeeds;

/* What several layers need adds up. */
typedef struct Survey {
    uint64_t size_max; /* set by the caller */
    ImageNeeds needs;
    uint64_t whiteout_bytes;
    char previous[PATH_MAX];

    Buffer settings; /* of a root filesystem that has them */

    /* It is a container image in layers, which may be packed with the one folder that holds it. */
    bool has_layers, has_layers_below_top, has_several_tops;
    char top[NAME_MAX + 1];
} Survey;

/* Both give -EINVAL if the tar is at fault. The second adds the paths of its whiteouts. */
int survey_tar(Survey *survey, Archive *archive, Error *error);
int survey_layer(Survey *survey, Archive *archive, Vector *whiteouts, Error *error);
void survey_done(Survey *survey);

/* As archive_next(). A layer may lack its end marker, since its digest shows whether it is whole. */
int tar_next(Archive *archive, bool is_layer, ArchiveEntry **ret, Error *error);

/* Without a leading "/" or "./". */
const char *tar_plain_name(const char *name);
bool is_whiteout(const char *path);
