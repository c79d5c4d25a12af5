/* Each tenant has its own names for sandboxes and images. Across the fleet, one is known as TENANT@NAME. What belongs
 * to no tenant has only its name. */
#pragma once

#include "lib/base/schema.h"

#define FULL_NAME_LENGTH_MAX (2 * NAME_LENGTH_MAX + 1)

/* `tenant` may be NULL or "". */
char *full_name_make(const char *tenant, const char *name);

bool full_name_is_valid(const char *full_name);

/* It points into `full_name`. */
const char *full_name_last_part(const char *full_name);

/* "" for none. */
char *full_name_tenant(const char *full_name);
