/* API and join tokens. Only their hashes are kept. */
#pragma once

#include "coordinator/fleet/fleet.h"
#include "proto/token.h"

#define TOKENS_MAX 10000

/* `name` is "" for a join token, and `lifetime` 0 for one that never expires. The text cannot be had again. */
int token_issue(Fleet *fleet, const Pin *pin, const char *name, Role role, usec_t lifetime, usec_t now, Token **ret,
                char **ret_text, Error *error);

Token *token_find_by_name(const Fleet *fleet, const char *name);
bool token_has_expired(const Token *token, usec_t now);

/* Refuses to take the last admin token that never expires. */
int token_revoke(Fleet *fleet, Token *token, Error *error);
