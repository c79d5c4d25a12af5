/* Which lines of which files became code, from the compiler's debug information.
 *
 * A symbol table lacks every function that was inlined. The table of lines has most of those, but not one that the
 * compiler folded into a constant or merged with its twin. So the first line of every function that the compiler took
 * up counts too. What is left out is only what no compiled code refers to.
 *
 * The result has a line for each file, with tabs between its path, the lines that became code, and its functions:
 *     net/unix/garbage.c     98-101,104     unix_get_socket:98-122 unix_inflight:127-146 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* `objects` is the folder of a build that was compiled with -g1. */
int lines_collect(const char *source, const char *objects, const Vector *compiled, char **ret, Error *error);
