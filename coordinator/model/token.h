/* An API token or a join token. Only its hash is kept. */
#pragma once

#include "coordinator/model/attribute.h"
#include "lib/base/clock.h"

typedef enum Role {
    ROLE_VIEWER,
    ROLE_RUNNER,
    ROLE_OPERATOR,
    ROLE_ADMIN,
    ROLE_EDGE,
    ROLE_JOIN,
    ROLE_NODE
} Role;

typedef struct Token {
    char *id;
    char *name;
    Role role;
    char *tenant; /* the id of a runner's; else "" */
    char *hash;
    usec_t created_usec;
    usec_t expires_usec; /* 0 for never */
    uint64_t uses_left;  /* of a join token */
    uint64_t round;      /* of the last rotation that it has been through, or that its maker had */
} Token;

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const role_names[];

extern const RecordType token_record;

bool token_has_expired(const Token *token, usec_t now);

/* The id under which what it makes is owned: a runner's tenant's, or else its own. */
const char *token_owner(const Token *token);
