#include "coordinator/fleet/tokens.h"

#include "lib/base/text.h"

Token *token_find_by_name(const Fleet *fleet, const char *name) {
    MAP_FOREACH(Token, token, &fleet->tokens)
        if (token->role != ROLE_JOIN && streq(token->name, name))
            return token;
    return NULL;
}

bool token_has_expired(const Token *token, usec_t now) {
    return token->expires_usec > 0 && now >= token->expires_usec;
}

void tokens_drop_join_tokens(Fleet *fleet, usec_t expired_by) {
    _cleanup_vector_ Vector tokens = map_values(&fleet->tokens);

    VECTOR_FOREACH(Token, token, &tokens)
        if (token->role == ROLE_JOIN && token->expires_usec < expired_by)
            fleet_delete(fleet, RECORD_TOKEN, token);
}

int token_replace(Fleet *fleet, Token *token, const char *hash, Error *error) {
    const Rotation *last = fleet->rotations.count > 0 ? fleet->rotations.items[fleet->rotations.count - 1] : NULL;

    if (map_get(&fleet->tokens, hash) || map_get(&fleet->nodes_by_token, hash))
        return streq(token->hash, hash) ? 0 : error_set(error, -EEXIST, "that secret is in use");

    map_remove(&fleet->tokens, token->hash);
    string_replace(&token->hash, hash);
    token->round = last ? last->round : 0;
    fleet_add(fleet, RECORD_TOKEN, token);
    return 0;
}

int token_issue(Fleet *fleet, const Pin *pin, const char *name, Role role, usec_t lifetime, usec_t now, Token **ret,
                char **ret_text, Error *error) {
    Token *token;
    Digest hash;

    if (role != ROLE_JOIN && token_find_by_name(fleet, name))
        return error_set(error, -EEXIST, "there is a token named %s already", name);

    /* They are kept for a while, so that a late node is told why it is refused. */
    tokens_drop_join_tokens(fleet, now - MIN(now, USEC_PER_DAY));
    if (fleet->tokens.count >= TOKENS_MAX)
        return error_set(error, -EBUSY, "there are %d tokens, which is the limit; revoke some", TOKENS_MAX);

    *ret_text = token_generate(pin);
    token_parse(*ret_text, &hash, NULL);

    *ret = token = record_new(RECORD_TOKEN);
    string_replace(&token->id, id_random().hex);
    string_replace(&token->name, name);
    string_replace(&token->hash, hash.hex);
    token->role = role;
    token->created_usec = now;
    token->expires_usec = lifetime > 0 ? now + lifetime : 0;
    fleet_add(fleet, RECORD_TOKEN, token);
    return 0;
}

static bool is_lasting_admin(const Token *token) {
    return token->role == ROLE_ADMIN && token->expires_usec == 0;
}

int token_revoke(Fleet *fleet, Token *token, Error *error) {
    size_t others = 0;

    MAP_FOREACH(const Token, other, &fleet->tokens)
        others += other != token && is_lasting_admin(other);
    if (is_lasting_admin(token) && others == 0)
        return error_set(error, -EBUSY, "%s is the last admin token that never expires; create another first",
                         token->name);

    fleet_delete(fleet, RECORD_TOKEN, token);
    return 0;
}
