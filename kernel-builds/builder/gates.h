/* Which config options each compiled file needs, as the Makefiles tell it.
 *
 * `obj-$(CONFIG_X) += a.o dir/` and `whole-$(CONFIG_Y) += part.o` are routes into the kernel, and an option gates a
 * file if it lies on every route to it. What takes more of make than that to understand adds no gate, so the
 * result may lack some but invents none. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* A line "PATH OPTION..." for each of `compiled` that needs an option which a person can turn off. */
int gates_collect(const char *source, const char *objects, const Vector *tree, const Vector *compiled, char **ret,
                  Error *error);
