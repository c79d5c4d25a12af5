/* Decides whether a request may be sent, and with which key. */
#pragma once

#include "node-agent/gateway/broker/account.h"
#include "node-agent/gateway/broker/keys.h"
#include "node-agent/gateway/broker/request.h"

typedef struct SecretUse {
    char secret[NAME_LENGTH_MAX + 1];
    TaskToken token;
} SecretUse;

/* With no use, the request holds no token and goes on as it is. All are of one task. */
typedef struct Permit {
    SecretUse uses[SANDBOX_SECRETS_MAX];
    size_t count;
} Permit;

/* `origin` is the NAME:PORT that the guest dialled. */
int permit_issue(Account *account, const char *origin, const Request *request, Permit *ret, Error *error);

/* Whether it still holds. Gives the current key whose terms say what the request costs, or NULL for no secret. */
int permit_check(const Permit *permit, const Account *account, const char *origin, const Request *request, Key **ret,
                 Error *error);

/* The current key that belongs in this header, and how. NULL if none does. */
const Key *permit_find_key(const Permit *permit, const Header *header, Credential *ret);
