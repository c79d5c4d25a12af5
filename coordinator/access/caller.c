#include "coordinator/access/caller.h"

#include "coordinator/journal/audit.h"
#include "lib/base/text.h"
#include "lib/client/token.h"

#define ADMINS BIT(ROLE_ADMIN)
#define OPERATORS (BIT(ROLE_OPERATOR) | ADMINS)

static const unsigned permitted_roles[] = {
    [MAY_READ_OWN] = BIT(ROLE_RUNNER) | BIT(ROLE_VIEWER) | OPERATORS,
    [MAY_READ_FLEET] = BIT(ROLE_VIEWER) | OPERATORS,
    [MAY_RUN] = BIT(ROLE_RUNNER) | OPERATORS,
    [MAY_OPERATE] = OPERATORS,
    [MAY_ADMINISTER] = ADMINS,
    [MAY_JOIN] = BIT(ROLE_JOIN),
    [MAY_ACT_AS_NODE] = BIT(ROLE_NODE),
    [MAY_FETCH_KERNELS] = BIT(ROLE_NODE) | BIT(ROLE_VIEWER) | OPERATORS,
};

Caller caller_system(const char *name) {
    Caller caller = {.role = ROLE_ADMIN};

    STRING_COPY(caller.name, name);
    return caller;
}

int caller_authenticate(const Fleet *fleet, const char *text, bool admits_quarantined, Caller *caller, Error *error) {
    const Token *token;
    const Node *node;

    if (token_parse(text, &caller->token_hash, NULL) < 0)
        return error_set(error, -ENOKEY, "send a Refit token as \"Authorization: Bearer TOKEN\"");

    node = map_get(&fleet->nodes_by_token, caller->token_hash.hex);
    if (!node && admits_quarantined)
        node = map_get(&fleet->quarantined_by_token, caller->token_hash.hex);
    if (node) {
        caller->role = ROLE_NODE;
        STRING_COPY(caller->name, node->name);
        return 0;
    }

    token = map_get(&fleet->tokens, caller->token_hash.hex);
    if (!token)
        return error_set(error, -ENOKEY, "this token is unknown, or was revoked");
    if (token_has_expired(token, fleet_now(fleet).realtime))
        return error_set(error, -ENOKEY, "this token expired at %s", FORMAT_TIME(token->expires_usec));

    caller->role = token->role;
    caller->round = token->round;
    STRING_COPY(caller->name, token->name);
    STRING_COPY(caller->id.hex, token->id);
    return 0;
}

bool token_hash_is_live(const Fleet *fleet, const Digest *hash) {
    const Token *token = map_get(&fleet->tokens, hash->hex);

    return token && !token_has_expired(token, fleet_now(fleet).realtime);
}

int caller_check(const Caller *caller, Permission permission, Error *error) {
    if (permitted_roles[permission] & BIT(caller->role))
        return 0;
    return error_set(error, -EACCES, "a %s token may not %s",
                     caller->role == ROLE_NODE ? "node" : role_names[caller->role], text_or(caller->action, "do that"));
}

bool caller_sees(const Caller *caller, const char *owner) {
    return caller->role != ROLE_RUNNER || streq(owner, caller->id.hex);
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
