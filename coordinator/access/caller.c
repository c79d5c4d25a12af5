#include "coordinator/access/caller.h"

#include "coordinator/journal/audit.h"
#include "lib/base/text.h"
#include "lib/client/token.h"

#define ADMINS BIT(ROLE_ADMIN)
#define OPERATORS (BIT(ROLE_OPERATOR) | ADMINS)

static const unsigned permitted_roles[] = {
    [MAY_READ_OWN] = BIT(ROLE_RUNNER) | BIT(ROLE_VIEWER) | OPERATORS,
    [MAY_READ_FLEET] = BIT(ROLE_VIEWER) | OPERATORS,
    [MAY_READ_TOKENS] = ADMINS,
    [MAY_RUN] = BIT(ROLE_RUNNER) | OPERATORS,
    [MAY_OPERATE] = OPERATORS,
    [MAY_ADMINISTER] = ADMINS,
    [MAY_JOIN] = BIT(ROLE_JOIN),
    [MAY_ACT_AS_NODE] = BIT(ROLE_NODE),
    [MAY_ACT_AS_EDGE] = BIT(ROLE_EDGE),
    [MAY_FETCH_KERNELS] = BIT(ROLE_NODE) | BIT(ROLE_VIEWER) | OPERATORS,
};

Caller caller_system(const char *name) {
    Caller caller = {.role = ROLE_ADMIN};

    STRING_COPY(caller.name, name);
    return caller;
}

int caller_authenticate(const Fleet *fleet, const char *text, bool admits_quarantined, Caller *caller, Error *error) {
    const Node *node;

    if (isempty(text))
        return error_set(error, -ENOKEY, "send a Refit token as \"Authorization: Bearer TOKEN\"");
    if (token_parse(text, &caller->token_hash, NULL) < 0)
        return error_set(error, -ENOKEY,
                         "that is not a whole Refit token; one starts with refit_, and has a dot in its middle");

    node = map_get(&fleet->nodes_by_token, caller->token_hash.hex);
    if (!node && admits_quarantined)
        node = map_get(&fleet->quarantined_by_token, caller->token_hash.hex);
    if (node) {
        caller->role = ROLE_NODE;
        STRING_COPY(caller->name, node->name);
        return 0;
    }

    return caller_authenticate_hash(fleet, caller->token_hash.hex, caller, error);
}

int caller_authenticate_hash(const Fleet *fleet, const char *hash, Caller *caller, Error *error) {
    const Token *token = map_get(&fleet->tokens, hash);

    if (!token)
        return error_set(error, -ENOKEY, "this token is unknown, or was revoked");
    if (token_has_expired(token, fleet_now(fleet).realtime))
        return error_set(error, -ENOKEY, "this token expired at %s", FORMAT_TIME(token->expires_usec));

    caller->role = token->role;
    caller->round = token->round;
    STRING_COPY(caller->name, token->name);
    STRING_COPY(caller->token_hash.hex, token->hash);
    STRING_COPY(caller->id.hex, token->id);
    STRING_COPY(caller->owner.hex, token_owner(token));
    return 0;
}

bool token_hash_is_live(const Fleet *fleet, const Digest *hash) {
    const Token *token = map_get(&fleet->tokens, hash->hex);

    return token && !token_has_expired(token, fleet_now(fleet).realtime);
}

bool caller_is_live(const Fleet *fleet, const Caller *caller) {
    if (caller->session_ends_usec > 0 && caller->session_ends_usec <= fleet_now(fleet).realtime)
        return false;
    return isempty(caller->token_hash.hex) || token_hash_is_live(fleet, &caller->token_hash);
}

int caller_check(const Caller *caller, Permission permission, Error *error) {
    if (caller->session_ends_usec > 0 && permission > MAY_READ_TOKENS)
        return error_set(error, -EACCES, "a dashboard's session may only read");
    if (permitted_roles[permission] & BIT(caller->role))
        return 0;
    return error_set(error, -EACCES, "%s %s token may not %s", caller->role == ROLE_EDGE ? "an" : "a",
                     caller->role == ROLE_NODE ? "node" : role_names[caller->role], text_or(caller->action, "do that"));
}

Tenant *caller_tenant(const Fleet *fleet, const Caller *caller) {
    return caller->role == ROLE_RUNNER ? map_get(&fleet->tenants, caller->owner.hex) : NULL;
}

bool caller_sees(const Caller *caller, const char *owner) {
    return caller->role != ROLE_RUNNER || streq(owner, caller->owner.hex);
}

void caller_audit(Fleet *fleet, const Caller *caller, const char *subject) {
    const Incident *drill = fleet_find_drill(fleet, subject);
    const AuditEntry entry = {
        .actor = caller->role == ROLE_JOIN ? "(join token)" : caller->name,
        .action = caller->action,
        .subject = subject,
        .detail = caller->detail,
        .incident = drill ? drill->id : 0,
    };

    if (caller->action)
        audit_add(fleet, &entry, fleet_now(fleet).realtime);
}
