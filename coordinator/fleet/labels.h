/* A sandbox's labels. */
#pragma once

#include "lib/base/json.h"

#define LABELS_MAX 32
#define LABEL_VALUE_MAX 255

/* `old` and the result are as a sandbox keeps them. `added` is an object of texts, or NULL. */
int labels_change(const char *old, json_t *added, const Vector *removed, char **ret, Error *error);
