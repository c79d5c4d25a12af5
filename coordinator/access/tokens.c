#include "coordinator/access/tokens.h"

#include "coordinator/access/tenants.h"
#include "coordinator/journal/audit.h"
#include "lib/base/text.h"

Token *token_find_by_name(const Fleet *fleet, const char *name) {
    MAP_FOREACH(Token, token, &fleet->tokens)
        if (token->role != ROLE_JOIN && streq(token->name, name))
            return token;
    return NULL;
}

void tokens_drop_join_tokens(Fleet *fleet, usec_t expired_by) {
    _cleanup_vector_ Vector tokens = map_values(&fleet->tokens);

    VECTOR_FOREACH(Token, token, &tokens)
        if (token->role == ROLE_JOIN && token->expires_usec < expired_by)
            fleet_delete(fleet, RECORD_TOKEN, token);
}

int token_find(const Fleet *fleet, const char *name, Token **ret, Error *error) {
    Token *token = token_find_by_name(fleet, name);

    if (!token)
        return error_set(error, -ENOENT, "there is no token named %.80s", name);

    *ret = token;
    return 0;
}

int token_replace(Fleet *fleet, const Caller *caller, Token *token, const char *hash, Error *error) {
    const Rotation *last = fleet->rotations.count > 0 ? fleet->rotations.items[fleet->rotations.count - 1] : NULL;
    int r;

    r = caller_check(caller, MAY_ADMINISTER, error);
    if (r < 0)
        return r;

    if (!digest_is_valid(hash))
        return argument_error(error, "sha256", "must be a SHA-256 in hex");

    if (!streq(token->hash, hash)) {
        if (map_get(&fleet->tokens, hash) || map_get(&fleet->nodes_by_token, hash))
            return error_set(error, -EEXIST, "that secret is in use");

        map_remove(&fleet->tokens, token->hash);
        string_replace(&token->hash, hash);
        token->round = last ? last->round : 0;
        map_put(&fleet->tokens, token->hash, token);
        fleet_save(fleet, RECORD_TOKEN, token);
    }

    /* Whoever had the old secret may have made join tokens with it. */
    if (token->role == ROLE_ADMIN)
        tokens_drop_join_tokens(fleet, UINT64_MAX);
    caller_audit(fleet, caller, token->name);
    return 0;
}

/* Leaves `ret` as it is for any role but a runner. */
static int choose_tenant(Fleet *fleet, const Caller *caller, const TokenRequest *request, Tenant **ret, Error *error) {
    if (request->role != ROLE_RUNNER)
        return request->tenant ? argument_error(error, "tenant", "is only for a runner's token") : 0;
    if (request->tenant)
        return tenant_find(fleet, caller, request->tenant, ret, error);
    return tenant_add_implicit(fleet, request->name, ret, error);
}

int token_create(Fleet *fleet, const Caller *caller, const Pin *pin, const TokenRequest *request, Token **ret,
                 char **ret_text, Error *error) {
    usec_t now = fleet_now(fleet).realtime;
    Tenant *tenant = NULL;
    Token *token;
    Digest hash;
    int r;

    r = caller_check(caller, MAY_ADMINISTER, error);
    if (r < 0)
        return r;

    if (request->role != ROLE_JOIN && token_find_by_name(fleet, request->name))
        return error_set(error, -EEXIST, "there is a token named %s already", request->name);

    /* An expired join token is kept for a day, so that a late node is told why it is refused. */
    tokens_drop_join_tokens(fleet, now - MIN(now, USEC_PER_DAY));
    if (fleet->tokens.count >= TOKENS_MAX)
        return error_set(error, -EBUSY, "there are %d tokens, which is the limit; revoke some", TOKENS_MAX);

    r = choose_tenant(fleet, caller, request, &tenant, error);
    if (r < 0)
        return r;

    *ret_text = token_generate(pin);
    token_parse(*ret_text, &hash, NULL);

    token = record_new(RECORD_TOKEN);
    string_replace(&token->id, id_random().hex);
    string_replace(&token->name, request->name);
    string_replace(&token->hash, hash.hex);
    string_replace(&token->tenant, tenant ? tenant->id : "");
    token->role = request->role;
    token->uses_left = request->uses;
    token->round = caller->round;
    token->created_usec = now;
    token->expires_usec = request->lifetime_usec > 0 ? now + request->lifetime_usec : 0;
    fleet_add(fleet, RECORD_TOKEN, token);
    caller_audit(fleet, caller, token->name);

    *ret = token;
    return 0;
}

int token_reset_admin(Fleet *fleet, const Pin *pin, char **ret_text, Error *error) {
    const TokenRequest request = {.name = ADMIN_TOKEN_NAME, .role = ROLE_ADMIN};
    Token *token = token_find_by_name(fleet, ADMIN_TOKEN_NAME);
    Caller console = caller_system(ACTOR_CONSOLE);
    bool replaces = token;
    int r;

    if (replaces)
        fleet_delete(fleet, RECORD_TOKEN, token);

    r = token_create(fleet, &console, pin, &request, &token, ret_text, error);
    if (r < 0)
        return r;

    console.action = replaces ? "recover" : "create";
    caller_audit(fleet, &console, "token " ADMIN_TOKEN_NAME);
    return replaces;
}

static bool is_lasting_admin(const Token *token) {
    return token->role == ROLE_ADMIN && token->expires_usec == 0;
}

int token_revoke(Fleet *fleet, const Caller *caller, Token *token, Error *error) {
    size_t others = 0;
    int r;

    r = caller_check(caller, MAY_ADMINISTER, error);
    if (r < 0)
        return r;

    MAP_FOREACH(const Token, other, &fleet->tokens)
        others += other != token && is_lasting_admin(other);
    if (is_lasting_admin(token) && others == 0)
        return error_set(error, -EBUSY, "%s is the last admin token that never expires; create another first",
                         token->name);

    caller_audit(fleet, caller, token->name);
    fleet_delete(fleet, RECORD_TOKEN, token);
    return 0;
}
