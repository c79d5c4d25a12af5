/* A commit's diff, reduced to the functions that it changes. Line numbers differ from tree to tree, and names last. */
#pragma once

#include "kernel-builds/evidence/ids.h"
#include "lib/base/json.h"
#include "lib/base/map.h"

#define DIFF_SIZE_MAX (16 * MIB)
#define DIFF_EDITS_MAX 5000

typedef enum EditKind {
    EDIT_FUNCTION, /* or its declaration */
    EDIT_NEW_FUNCTION,
    EDIT_NEW_FILE,
    EDIT_OTHER, /* a type, a macro, a table, or lines that cannot be placed for certain */
    EDIT_KIND_COUNT,
} EditKind;

typedef struct Edit {
    EditKind kind;
    char *path;
    char *function; /* "" unless the kind has one */
} Edit;

typedef struct Diff {
    char commit[COMMIT_LENGTH + 1];
    Edit *edits;
    size_t count;
} Diff;

/* Unless the diff has it already. */
void diff_add_edit(Diff *diff, EditKind kind, const char *path, const char *function);
void diff_done(Diff *diff);

Diff *diffs_find_or_add(Map *diffs, const char *commit);

/* The form in which a coordinator keeps one. Loading adds it to `diffs`. */
json_t *diff_save(const Diff *diff);
void diff_load(Map *diffs, const json_t *saved);

void diffs_done(Map *diffs);
