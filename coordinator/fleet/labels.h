/* A sandbox's labels, by which rules choose it, and its metadata, which is only for its owner. */
#pragma once

#include "lib/base/json.h"

#define LABELS_MAX 32
#define LABEL_VALUE_MAX 255

/* `old` and the result are as a sandbox keeps them. `added` is an object of texts, or NULL. */
int labels_change(const char *old, json_t *added, const Vector *removed, char **ret, Error *error);

#define METADATA_SIZE_MAX (4 * KIB)

/* `given` is an object of texts, or NULL. */
int metadata_format(const json_t *given, char **ret, Error *error);

/* Whether it has each of the members of `wanted`. */
bool metadata_matches(const char *metadata, json_t *wanted);
