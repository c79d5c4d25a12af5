/* The kernel that is being judged: its version and, where known, which files it has and which it compiled. */
#pragma once

#include "common/map.h"
#include "proto/bundle.h"

#define FILE_LIST_SIZE_MAX (64 * MIB)

typedef struct Subject {
    KernelVersion version;
    char debian_version[64];
    Digest digest; /* empty unless it came from a bundle */

    bool has_files;
    Map tree, compiled;

    /* Every folder of the tree; and those with compiled code directly in them. */
    Map folders, compiled_folders;
    Vector strings; /* what the keys point into */
} Subject;

/* Each list has a path a line. Takes both. */
int subject_set_files(Subject *subject, char *tree, char *compiled, Error *error);

int subject_from_bundle(const char *path, Subject *subject, Error *error);

/* A kernel tree that was built in place, or the output folder of one built with O=. */
int subject_from_build_folder(const char *path, Subject *subject, Error *error);

void subject_done(Subject *subject);
