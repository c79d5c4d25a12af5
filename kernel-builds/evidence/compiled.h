/* Which source files went into a build, as kbuild recorded it.
 *
 * Beside each object, kbuild leaves a .cmd file that names its source and everything that was included. That
 * also finds a .c file which another one includes, and which has no object of its own. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* `objects` is the folder that the build wrote to; it may be the source tree itself. `tree` is every file of
 * the source. The result is the sorted part of `tree` that was compiled. */
int compiled_files_collect(const char *source, const char *objects, const Vector *tree, Vector *ret, Error *error);

/* A path as the compiler named it, from the top of the source. NULL if it lies outside. Both folders are absolute. */
char *path_in_source(const char *source, const char *objects, const char *named);
