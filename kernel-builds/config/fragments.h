/* The configuration fragments that every build starts from. */
#pragma once

#include "kernel-builds/config/kconfig.h"
#include "lib/bundle/manifest.h"

/* The .config files of kernel-builds/config/ that this profile takes, in order. Ends with a NULL name. */
const Fragment *builtin_fragments(KernelProfile profile);

/* Whether a sandbox cannot work, or is less safe, without it. */
bool option_is_required(const char *option);
