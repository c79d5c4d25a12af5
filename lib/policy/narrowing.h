/* What a sandbox's owner takes away from its policy: {"allow": [RULE...], "deny": [RULE...]}. It can open nothing.
 * With no "allow", all that the policy allows and "deny" leaves stays open. */
#pragma once

#include "lib/base/json.h"

#define NARROWING_SIZE_MAX (4 * KIB)

/* Its normal form, which is "" if it takes nothing away. */
int narrowing_read(json_t *value, char **ret, Error *error);

/* From normal forms to a policy's. */
char *narrowing_apply(const char *narrowing, const char *policy);
