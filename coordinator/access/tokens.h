/* Making, replacing and revoking API tokens and join tokens. */
#pragma once

#include "coordinator/access/caller.h"
#include "lib/client/token.h"

#define TOKENS_MAX 10000
#define ADMIN_TOKEN_NAME "admin"

typedef struct TokenRequest {
    const char *name; /* "" for a join token */
    Role role;
    const char *tenant;   /* a runner's; NULL for a new one with the token's name */
    usec_t lifetime_usec; /* 0 for no end */
    uint64_t uses;        /* of a join token */
} TokenRequest;

/* The token's text cannot be had again. */
int token_create(Fleet *fleet, const Caller *caller, const Pin *pin, const TokenRequest *request, Token **ret,
                 char **ret_text, Error *error);

/* For the console: makes the token named "admin". 1 if that replaced one. */
int token_reset_admin(Fleet *fleet, const Pin *pin, char **ret_text, Error *error);

/* An API token, or NULL. */
Token *token_find_by_name(const Fleet *fleet, const char *name);
int token_find(const Fleet *fleet, const char *name, Token **ret, Error *error);

/* Refuses to take the last admin token that never expires. */
int token_revoke(Fleet *fleet, const Caller *caller, Token *token, Error *error);

/* It gets the secret with this hash, and keeps its sandboxes and its rights. The caller makes the secret and keeps it
 * first, so that a lost answer locks nobody out. Repeating it is no error. */
int token_replace(Fleet *fleet, const Caller *caller, Token *token, const char *hash, Error *error);

/* Those that expire before this time. */
void tokens_drop_join_tokens(Fleet *fleet, usec_t expired_by);
