/* Boots a kernel to refit-init, which checks that it has what a sandbox needs. */
#pragma once

#include "lib/base/error.h"

/* Tries KVM, and then emulation: no tenant's code runs here. */
int boot_test(const char *kernel, const char *release, Error *error);
