#include "coordinator/fleet/nodes.h"

#include "coordinator/journal/audit.h"
#include "lib/base/text.h"

int node_find(const Fleet *fleet, const char *name, Node **ret, Error *error) {
    *ret = map_get(&fleet->nodes, name);
    return *ret ? 0 : error_set(error, -ENOENT, "there is no node %.80s; see `refit node list`", name);
}

static bool has_keys(const Node *node, const NodeCredentials *keys) {
    return streq(node->link_key, keys->link_key) && streq(node->token_hash, keys->token_hash);
}

static int check_keys_are_free(const Fleet *fleet, const NodeCredentials *keys, Error *error) {
    if (map_get(&fleet->nodes_by_key, keys->link_key) || map_get(&fleet->nodes_by_token, keys->token_hash) ||
        map_get(&fleet->quarantined_by_key, keys->link_key) ||
        map_get(&fleet->quarantined_by_token, keys->token_hash) || map_get(&fleet->tokens, keys->token_hash))
        return error_set(error, -EEXIST, "these keys are in use; if this host is a clone, empty its state folder");
    return 0;
}

int node_replace_keys(Fleet *fleet, const Caller *caller, const NodeCredentials *keys, uint64_t round, Error *error) {
    Node *node = map_get(&fleet->nodes, caller->name);
    int r;

    r = caller_check(caller, MAY_ACT_AS_NODE, error);
    if (r < 0)
        return r;

    if (!has_keys(node, keys)) {
        r = check_keys_are_free(fleet, keys, error);
        if (r < 0)
            return r;

        fleet_forget_node_keys(fleet, node);
        string_replace(&node->link_key, keys->link_key);
        string_replace(&node->token_hash, keys->token_hash);
        node->rounds.keys = MAX(node->rounds.keys, MIN(round, fleet->identity->rounds.keys));
        fleet_add(fleet, RECORD_NODE, node);
    }
    caller_audit(fleet, caller, node->name);
    return 0;
}

/* `node` is the one that has had this name, or NULL. */
static int check_join(const Fleet *fleet, const Token *token, const Node *node, const NodeCredentials *keys,
                      Error *error) {
    bool reuses_keys = node && node->service == NODE_QUARANTINED &&
                       (streq(node->link_key, keys->link_key) || streq(node->token_hash, keys->token_hash));

    if (token->uses_left == 0)
        return error_set(error, -EACCES, "this join token has been used up; make another with `refit node token`");
    if (reuses_keys || (node && token->created_usec < node->quarantined_usec))
        return error_set(error, -EACCES, "node %s was quarantined, and needs new keys and a join token made since",
                         node->name);
    if (node && node_is_enrolled(node))
        return error_set(error, -EEXIST, "another node has joined as %s; give this one its own \"name\"", node->name);
    return check_keys_are_free(fleet, keys, error);
}

static Node *enrol(Fleet *fleet, Token *token, const char *name, const NodeCredentials *keys) {
    Node *node = map_get(&fleet->nodes, name);
    Clock now = fleet_now(fleet);

    token->uses_left--;
    fleet_save(fleet, RECORD_TOKEN, token);

    if (!node) {
        node = record_new(RECORD_NODE);
        string_replace(&node->name, name);
    }

    audit_add_for_node(fleet, node, "return", "it has joined anew", now.realtime);
    if (node->service == NODE_QUARANTINED)
        fleet_forget_node_keys(fleet, node);

    node->service = NODE_IN_SERVICE;
    string_replace(&node->link_key, keys->link_key);
    string_replace(&node->token_hash, keys->token_hash);
    string_replace(&node->join_token, token->id);
    node->rounds = fleet->identity->rounds;
    node->joined_usec = now.realtime;
    node->heard_usec = now.monotonic;
    fleet_add(fleet, RECORD_NODE, node);
    return node;
}

int node_join(Fleet *fleet, const Caller *caller, const char *name, const NodeCredentials *keys, Node **ret,
              Error *error) {
    Token *token = map_get(&fleet->tokens, caller->token_hash.hex);
    Node *node = map_get(&fleet->nodes, name);
    int r;

    r = caller_check(caller, MAY_JOIN, error);
    if (r < 0)
        return r;

    if (!node || !node_is_enrolled(node) || !has_keys(node, keys)) {
        r = check_join(fleet, token, node, keys, error);
        if (r < 0)
            return r;

        node = enrol(fleet, token, name, keys);
    }
    caller_audit(fleet, caller, name);

    *ret = node;
    return 0;
}
