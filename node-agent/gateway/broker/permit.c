#include "node-agent/gateway/broker/permit.h"

#include "lib/base/text.h"
#include "node-agent/protocol/decoy.h"

static const char *const usual_headers[] = {"authorization",  "x-api-key",     "api-key",
                                            "x-goog-api-key", "private-token", "x-auth-token"};

static bool is_for_keys(const char *header, const Key *key) {
    ARRAY_FOREACH(name, usual_headers, ELEMENTSOF(usual_headers))
        if (strcasecmp(header, *name) == 0)
            return true;
    return key && strcasecmp(header, key->terms.header) == 0;
}

const Key *permit_find_key(const Permit *permit, const Header *header, Credential *ret) {
    ARRAY_FOREACH(use, permit->uses, permit->count) {
        const Key *key = keys_find(use->secret);

        if (key && is_for_keys(header->name, key) && credential_find(header->value, ret) &&
            memcmp(ret->token.mac, use->token.mac, sizeof(ret->token.mac)) == 0)
            return key;
    }
    return NULL;
}

static int check_form(const Request *request, Error *error) {
    static const char *const reflecting[] = {"TRACE", "TRACK", "CONNECT"};
    static const char *const bodiless[] = {"GET", "HEAD", "OPTIONS"};

    ARRAY_FOREACH(method, reflecting, ELEMENTSOF(reflecting))
        if (strcasecmp(request->method, *method) == 0)
            return error_set(error, -EACCES, "%s is never passed to a host that has a secret", *method);

    /* A server that ignores such a body reads it as the start of the next request, and the next key as its end. */
    ARRAY_FOREACH(method, bodiless, ELEMENTSOF(bodiless))
        if (strcasecmp(request->method, *method) == 0 && request->body_stage != BODY_DONE)
            return error_set(error, -EBADMSG, "a %s request may have no body", *method);

    if (request->upgrades)
        return error_set(error, -EPROTONOSUPPORT,
                         "no connection to a host that has a secret may be upgraded; use plain HTTPS");
    if (request->target[0] != '/' || strchr(request->target, '#'))
        return error_set(error, -EBADMSG, "its target is not a path");
    return 0;
}

static const Grant *find_grant(const Account *account, const char *origin, const TaskToken *token) {
    const Grant *grant;
    size_t index = 0;

    while ((grant = account_next_grant(account, origin, &index)) &&
           !task_token_is_for(token, &account->token_key, grant->secret))
        continue;
    return grant;
}

static bool is_for_any_key(const Account *account, const char *origin, const char *header) {
    size_t index = 0;

    for (const Grant *grant; (grant = account_next_grant(account, origin, &index));)
        if (is_for_keys(header, keys_find(grant->secret)))
            return true;
    return false;
}

static int add_use(Permit *permit, const char *secret, const TaskToken *token, Error *error) {
    ARRAY_FOREACH(use, permit->uses, permit->count) {
        if (memcmp(token->mac, use->token.mac, sizeof(token->mac)) == 0)
            return 0;
        if (streq(use->secret, secret) || !streq(use->token.task.hex, token->task.hex))
            return error_set(error, -EBADMSG, "it holds two different tokens for one secret, or those of two tasks");
    }

    STRING_COPY(permit->uses[permit->count].secret, secret);
    permit->uses[permit->count++].token = *token;
    return 0;
}

/* A token in a header that is not for keys is only text. */
static int take_token(Account *account, const char *origin, const char *header, const TaskToken *token, Permit *permit,
                      Error *error) {
    const Grant *grant = find_grant(account, origin, token);
    const Key *key = grant ? keys_find(grant->secret) : NULL;

    if (grant ? key && !is_for_keys(header, key) : !is_for_any_key(account, origin, header))
        return 0;

    if (list_contains(account->ancestors, token->sandbox.hex))
        return error_set(error, -ENOKEY,
                         "this token is of the sandbox that this one was forked from; its own is in the file that the "
                         "token's variable names with _FILE on the end");
    if (!streq(token->sandbox.hex, account->id.hex)) {
        account_note_foreign_token(account, &token->sandbox);
        return error_set(error, -ENOKEY, "this token belongs to another sandbox, and its use here has been reported");
    }
    if (decoy_is_token(token))
        account_note_decoy(account);
    if (!grant)
        return error_set(error, -ENOKEY, "this token is not for %s, or is from before the sandbox last booted", origin);
    if (!grant->lasts && task_token_has_expired(token, &account->token_key, poller_now()))
        return error_set(error, -ENOKEY, "this token has expired; a fresh one is in the file that %s_FILE names",
                         grant->variable);
    return add_use(permit, grant->secret, token, error);
}

int permit_issue(Account *account, const char *origin, const Request *request, Permit *ret, Error *error) {
    Credential credential;
    Permit permit = {0};
    int r;

    r = check_form(request, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(header, request->headers, request->header_count) {
        if (!credential_find(header->value, &credential))
            continue;

        r = take_token(account, origin, header->name, &credential.token, &permit, error);
        if (r < 0)
            return r;
    }

    *ret = permit;
    return 0;
}

static int check_use(const SecretUse *use, const Account *account, const char *origin, const Request *request,
                     Key **ret, Error *error) {
    Key *key = keys_find(use->secret);
    const Grant *grant;
    size_t index = 0;

    while ((grant = account_next_grant(account, origin, &index)) && !streq(grant->secret, use->secret))
        continue;
    if (!grant || (key && !strings_contain(&key->terms.hosts, origin)))
        return error_set(error, -EACCES, "this sandbox no longer has secret %s for %s", use->secret, origin);
    if (grant->revoked)
        return error_set(error, -EACCES, "secret %s has been revoked", use->secret);
    if (!account_find_task_budget(account, use->token.task.hex))
        return error_set(error, -ENOKEY, "this token's task has ended");
    if (!key)
        return error_set(error, -EBUSY,
                         "this node holds no lease on secret %s; it is out of touch with the coordinator", use->secret);

    if (key->terms.methods.count > 0 && !strings_contain(&key->terms.methods, request->method))
        return error_set(error, -EACCES, "secret %s is not for %.32s requests", use->secret, request->method);
    if (!terms_allow_target(&key->terms, request->target))
        return error_set(error, -EACCES, "secret %s is not for this path", use->secret);

    *ret = key;
    return 0;
}

/* A gateway's key may go beside a model's, and then it is the model's prices that count. */
static int rank_for_metering(const Key *key) {
    return key->terms.price_count > 0 ? 2 : !key->terms.is_free;
}

int permit_check(const Permit *permit, const Account *account, const char *origin, const Request *request, Key **ret,
                 Error *error) {
    Key *metered = NULL, *key;
    int r;

    ARRAY_FOREACH(use, permit->uses, permit->count) {
        r = check_use(use, account, origin, request, &key, error);
        if (r < 0)
            return r;

        if (metered && metered->terms.price_count > 0 && key->terms.price_count > 0 && account_limits_money(account))
            return error_set(error, -ENOTSUP, "there is a money budget, and both %s and %s have prices",
                             metered->secret, key->secret);
        if (!metered || rank_for_metering(key) > rank_for_metering(metered))
            metered = key;
    }

    *ret = metered;
    return 0;
}
