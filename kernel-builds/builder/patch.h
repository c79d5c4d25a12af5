/* The patches that go on top of a source, in order. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define PATCH_SIZE_MAX (16 * MIB)
#define PATCHES_MAX 1000
#define SERIES_SIZE_MAX MIB

typedef struct Patch {
    char *name;
    Buffer contents;
} Patch;

typedef struct Series {
    Patch *patches;
    size_t count;
    bool drops_merged; /* a patch that the source has already is left out, and is no error */
} Series;

int series_add_patch(Series *series, const char *path, Error *error);

/* Adds what a quilt series file lists: one patch a line, relative to the file, with # comments. */
int series_add_list(Series *series, const char *path, Error *error);

/* Applies all of a patch or none of it, with no fuzz. */
int patch_apply(const Patch *patch, const char *tree, bool reverse, Error *error);

/* 1 if the tree has it already. It is an error if that cannot be told. */
int patch_is_merged(const Patch *patch, const char *tree, Error *error);

void series_done(Series *series);
