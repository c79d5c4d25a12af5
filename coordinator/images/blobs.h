/* The files of a container image, copied out of its tar so that they can be read in any order. They lie one after the
 * other in one scratch file, so no name of theirs ever reaches the host's filesystem. */
#pragma once

#include "lib/base/archive.h"
#include "lib/base/digest.h"
#include "lib/base/json.h"
#include "lib/base/map.h"

#define BLOBS_MAX 10000

typedef struct Blob {
    char *name;
    char *same_as; /* if it is a link, the name that it leads to; else NULL */
    Digest digest;
    uint64_t offset, size;
} Blob;

typedef struct Blobs {
    int fd; /* set by the caller */
    Map by_name, by_digest;
    uint64_t size;
} Blobs;

/* `top` is the folder that all names start with, or "". Every failure below that is the image's fault is -EINVAL. */
int blobs_read(Blobs *blobs, Archive *archive, const char *top, uint64_t size_max, Error *error);
void blobs_done(Blobs *blobs);

/* NULL if there is none. The second takes "sha256:HEX", and so finds only a file that is whole. */
const Blob *blobs_find_name(const Blobs *blobs, const char *name);
const Blob *blobs_find_digest(const Blobs *blobs, const char *digest);

int blob_read_json(const Blobs *blobs, const Blob *blob, json_t **ret, Error *error);

/* A layer: a tar that may be compressed. */
typedef struct LayerReader {
    uint64_t unpacked_max; /* set by the caller */
    int fd;
    uint64_t offset, end, unpacked;
    Archive *packed, *tar;
    bool is_empty;
    Hasher hasher;
    char chunk[64 * KIB];
} LayerReader;

int layer_open(LayerReader *reader, const Blobs *blobs, const Blob *blob, Error *error);

/* Reads whatever follows the tar's end, and gives the digest of all of it, unpacked. */
int layer_finish(LayerReader *reader, Digest *ret, Error *error);
void layer_close(LayerReader *reader);
