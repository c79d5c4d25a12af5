/* E2B's SDKs want a key to be "e2b_" and hexadecimal digits. Refit's is a JSON object written in those: a token, and
 * the settings that the sandboxes made with it get. It can do nothing that the token cannot. */
#pragma once

#include "lib/base/json.h"

#define E2B_KEY_LENGTH_MAX (8 * KIB)

#define E2B_KEY_TOKEN "token"
#define E2B_KEY_SETTINGS "sandbox" /* a part of the body of POST /v1/sandboxes */

char *e2b_key_make(const char *token, json_t *settings);

/* NULL if it is not one. */
json_t *e2b_key_read(const char *key);
