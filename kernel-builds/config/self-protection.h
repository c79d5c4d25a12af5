/* Holds a kernel's configuration against the Kernel Self Protection Project's recommended settings for x86-64. */
#pragma once

#include "lib/base/json.h"
#include "lib/bundle/bundle.h"

/* The list's settings by name, in three arrays: "has", "lacks", and "too_new" for those that came after its branch. */
json_t *self_protection_describe(const Bundle *bundle);
