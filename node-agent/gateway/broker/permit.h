/* Decides whether a request may be sent, and with which key. */
#pragma once

#include "node-agent/gateway/broker/account.h"
#include "node-agent/gateway/broker/keys.h"
#include "node-agent/gateway/broker/request.h"

/* With no secret, the request holds no token and goes on as it is. */
typedef struct Permit {
    char secret[NAME_LENGTH_MAX + 1];
    TaskToken token;
} Permit;

/* `origin` is the NAME:PORT that the guest dialled. */
int permit_issue(Account *account, const char *origin, const Request *request, Permit *ret, Error *error);

/* Whether it still holds. Gives the secret's current key, which is NULL for no secret. */
int permit_check(const Permit *permit, const Account *account, const char *origin, const Request *request, Key **ret,
                 Error *error);

/* Whether `key` belongs in this header, and how. */
bool permit_fills(const Permit *permit, const Key *key, const Header *header, Credential *ret);
