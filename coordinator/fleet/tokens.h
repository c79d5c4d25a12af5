/* API and join tokens. Only their hashes are kept. */
#pragma once

#include "coordinator/fleet/fleet.h"
#include "lib/client/token.h"

#define TOKENS_MAX 10000

/* `name` is "" for a join token, and `lifetime` 0 for one that never expires. The text cannot be had again. */
int token_issue(Fleet *fleet, const Pin *pin, const char *name, Role role, usec_t lifetime, usec_t now, Token **ret,
                char **ret_text, Error *error);

Token *token_find_by_name(const Fleet *fleet, const char *name);
bool token_has_expired(const Token *token, usec_t now);

/* Refuses to take the last admin token that never expires. */
int token_revoke(Fleet *fleet, Token *token, Error *error);

/* It gets a new secret, and keeps its sandboxes and its rights. Repeating it is no error. */
int token_replace(Fleet *fleet, Token *token, const char *hash, Error *error);

void tokens_drop_join_tokens(Fleet *fleet, usec_t expired_by);
