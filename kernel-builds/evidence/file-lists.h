/* Lists of files that a user made. A file that they miss is dismissed as not built, so they are checked first. */
#pragma once

#include "kernel-builds/evidence/subject.h"

/* Refuses lines that are no source paths of the tree, and a list that lacks what such a build must have compiled. */
int subject_read_lists(Subject *subject, const char *tree_path, const char *compiled_path, Error *error);
