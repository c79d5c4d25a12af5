/* Where a secret's value comes from, and the operator's own commands that make and revoke keys. Nothing is ever pasted
 * into such a command's text: it gets REFIT_SECRET and its like in its environment. */
#pragma once

#include "lib/base/error.h"

typedef struct SecretValue {
    char *text;
    const char *value, *key_id; /* point into the text; the second may be NULL */
} SecretValue;

/* From standard input. On a terminal it asks, and does not echo. */
int secret_value_read(const char *name, SecretValue *ret, Error *error);

/* The script prints the value, and may print the key's id on a second line. */
int secret_value_mint(const char *script, const char *name, SecretValue *ret, Error *error);

void secret_value_done(SecretValue *value);

int secret_run_revoke(const char *script, const char *name, const char *old_key_id, const char *new_key_id,
                      Error *error);

/* For a minted key that the coordinator may not have: puts its id before the error, so that it can be revoked. */
int secret_explain_unsent(const char *key_id, const char *name, int code, Error *error);
