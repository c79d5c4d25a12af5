/* Which config options each compiled file needs, as the Makefiles tell it.
 *
 * `obj-$(CONFIG_X) += a.o dir/` and `whole-$(CONFIG_Y) += part.o` are rules that build something into the kernel. An
 * option is a condition of a file if every chain of rules that leads to the file needs it. A rule that is too complex
 * for this reader adds no condition, so the result may lack some but invents none. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* A line "PATH OPTION..." for each of `compiled` that needs an option which a person can turn off. */
int conditions_collect(const char *source, const char *objects, const Vector *tree, const Vector *compiled, char **ret,
                       Error *error);
