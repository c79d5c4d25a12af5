#include "coordinator/model/token.h"

#include "coordinator/model/columns.h"

const char *const role_names[] = {"viewer", "runner", "operator", "admin", "edge", "join", NULL};

bool token_has_expired(const Token *token, usec_t now) {
    return token->expires_usec > 0 && now >= token->expires_usec;
}

const char *token_owner(const Token *token) {
    return token->role == ROLE_RUNNER ? token->tenant : token->id;
}

static const Attribute token_attributes[] = {
    TEXT(Token, id),
    TEXT(Token, name),
    ENUM(Token, role, role_names),
    TEXT(Token, hash),
    NUMBER(Token, created_usec),
    NUMBER(Token, expires_usec),
    NUMBER(Token, uses_left),
    NUMBER(Token, round),
    TEXT(Token, tenant),
    {0},
};

const RecordType token_record = {
    .table = "tokens",
    .size = sizeof(Token),
    .key_count = 1,
    .has_unique_column = true,
    .attributes = token_attributes,
};
