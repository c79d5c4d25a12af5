/* Picks sandboxes by their labels: "team=search,tier!=test,owner,!keep". Every term must hold. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/json.h"
#include "lib/base/vector.h"

#define SELECTOR_LENGTH_MAX 1024

int selector_check(const char *selector, Error *error);

/* `labels` is a JSON object. The selector has been checked. */
bool selector_matches(const char *selector, const char *labels);

/* The labels that a checked selector demands, with their values. */
json_t *selector_pairs(const char *selector);

/* The labels that a checked selector looks at. */
Vector selector_keys(const char *selector);
