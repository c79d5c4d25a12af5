/* The configuration fragments that every build starts from. */
#pragma once

#include "kernel-builds/config/kconfig.h"

/* The .config files of kernel-builds/config/, compiled in. Ends with a NULL name. */
extern const Fragment builtin_fragments[];

/* Whether a sandbox cannot work, or is less safe, without it. */
bool option_is_required(const char *option);
