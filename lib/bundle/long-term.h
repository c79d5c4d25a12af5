/* The long-term branches of Linux, as kernel.org had announced them by this release of Refit. */
#pragma once

#include "lib/bundle/kernel-version.h"

/* The month in which kernel.org expects to end this version's branch, as "2028-12". NULL unless it is long-term. */
const char *long_term_end(KernelVersion version);
