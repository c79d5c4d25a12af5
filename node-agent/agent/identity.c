#include "node-agent/agent/identity.h"

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define IDENTITY_FORMAT 1
#define RETRY_USEC_MAX (30 * USEC_PER_SEC)
#define CHECK_TIMEOUT_USEC (10 * USEC_PER_SEC)

static json_t *describe_key(const LinkKey *key) {
    _cleanup_(text_wipep) char *text = base64_encode(key, sizeof(LinkKey));

    return json_text(text);
}

int identity_replace(Identity *identity, const Identity *newer, Error *error) {
    _cleanup_json_ json_t *json =
        JSON_OBJECT({"format", json_count(IDENTITY_FORMAT)}, {"secret_key", describe_key(&newer->keys.secret)},
                    {"token", json_text(newer->keys.api.token)}, {"next_secret_key", describe_key(&newer->next.secret)},
                    {"next_token", json_text(newer->next.api.token)}, {"fleet", json_text(newer->fleet.hex)},
                    {"link_key", describe_key(&newer->coordinator_key)}, {"link_port", json_count(newer->link_port)},
                    {"join_token_sha256", json_text(newer->join_token.hex)}, {"epoch", json_count(newer->epoch)},
                    {"rounds", rounds_describe(&newer->rounds)});
    _cleanup_(text_wipep) char *text = json_format(json, true);
    int r = file_write_text(IDENTITY_PATH, text, 0600, error);

    if (r < 0)
        return r;

    *identity = *newer;
    return 0;
}

/* The file and the coordinator's replies use the same keys. */
static int read_membership(const json_t *json, Identity *identity) {
    STRING_COPY(identity->fleet.hex, json_text_at(json, "fleet"));
    identity->link_port = json_count_at(json, "link_port");
    return base64_decode_exact(json_text_at(json, "link_key"), &identity->coordinator_key, sizeof(LinkKey));
}

static int read_keys(const AgentConfig *config, const char *secret, const char *token, NodeKeys *keys) {
    int r;

    if (isempty(token))
        return 0;
    r = base64_decode_exact(secret, &keys->secret, sizeof(LinkKey));
    if (r < 0)
        return r;

    return api_client_init(&keys->api, config->coordinator, token);
}

static int load(const AgentConfig *config, Identity *identity, Error *error) {
    _cleanup_json_ json_t *json = NULL;
    int r;

    r = json_read_file(IDENTITY_PATH, 64 * KIB, &json, error);
    identity->rounds = rounds_read(json_at(json, "rounds"));
    if (r < 0)
        return r;

    identity->epoch = json_count_at(json, "epoch");
    STRING_COPY(identity->join_token.hex, json_text_at(json, "join_token_sha256"));
    if (json_count_at(json, "format") != IDENTITY_FORMAT || read_membership(json, identity) < 0 ||
        read_keys(config, json_text_at(json, "secret_key"), json_text_at(json, "token"), &identity->keys) < 0 ||
        read_keys(config, json_text_at(json, "next_secret_key"), json_text_at(json, "next_token"), &identity->next) < 0)
        return error_set(error, -EBADMSG, IDENTITY_PATH " is damaged, or is from a newer Refit");
    return 0;
}

int identity_make_next_keys(Identity *identity, const ApiClient *pinned, Error *error) {
    _cleanup_(text_wipep) char *token = token_generate(&pinned->pin);
    Identity newer = *identity;

    if (!isempty(identity->next.api.token))
        return 0;

    newer.next.secret = link_key_generate();
    api_client_init(&newer.next.api, pinned->url, token);
    return identity_replace(identity, &newer, error);
}

json_t *node_keys_describe(const NodeKeys *keys) {
    LinkKey public = link_key_public(&keys->secret);
    Digest token_hash;

    token_parse(keys->api.token, &token_hash, NULL);
    return JSON_OBJECT({"link_key", describe_key(&public)}, {"token_sha256", json_text(token_hash.hex)});
}

static int join(const AgentConfig *config, const ApiClient *joining, Identity *identity, Error *error) {
    _cleanup_json_ json_t *body = NULL, *reply = NULL;
    Identity newer;
    int r;

    r = identity_make_next_keys(identity, joining, error);
    if (r < 0)
        return r;

    body = node_keys_describe(&identity->next);
    json_object_set_new(body, "name", json_text(config->name));
    for (unsigned attempt = 0; (r = api_send(joining, "POST", "/v1/join", body, &reply, error)) == -ENOTCONN;
         attempt++) {
        log_warning("cannot join yet: %s", error->message);
        sleep_usec(backoff_usec(attempt, RETRY_USEC_MAX));
    }
    if (r < 0)
        return r;

    newer = (Identity){.keys = identity->next, .rounds = rounds_read(json_at(reply, "rounds"))};
    api_client_set_pin(&newer.keys.api, &joining->pin);
    token_parse(joining->token, &newer.join_token, NULL);
    if (read_membership(reply, &newer) < 0 || !id_is_valid(newer.fleet.hex))
        return error_set(error, -EBADMSG, "the coordinator's reply names no fleet or no key");

    log_info("joined fleet %s as %s", newer.fleet.hex, config->name);
    return identity_replace(identity, &newer, error);
}

/* A node joins anew only if it has a new join token, and the coordinator refuses its old token or has gone back to an
 * older key. */
static bool should_join_anew(const Identity *identity, const ApiClient *joining) {
    HttpCall call = {.url = "/v1/link", .timeout_usec = CHECK_TIMEOUT_USEC};
    Digest hash;
    int r;

    token_parse(joining->token, &hash, NULL);
    if (streq(hash.hex, identity->join_token.hex))
        return false;

    r = api_call(&identity->keys.api, call, NULL, NULL);
    return r == -EACCES || r == -EKEYREJECTED;
}

/* A node that cannot join anew goes on as it was. */
static bool try_to_join_anew(const AgentConfig *config, const ApiClient *joining, Identity *identity) {
    Error error;

    if (!should_join_anew(identity, joining))
        return false;

    if (join(config, joining, identity, &error) < 0) {
        log_warning("cannot join anew: %s", error.message);
        return false;
    }
    return true;
}

int identity_establish(const AgentConfig *config, const char *join_token, Identity *identity, bool *ret_joined_anew,
                       Error *error) {
    ApiClient joining;
    bool has_token = join_token && api_client_init(&joining, config->coordinator, join_token) >= 0;
    int r;

    r = load(config, identity, error);
    if (r < 0 && r != -ENOENT)
        return error_prefix(error, -EBADMSG, "cannot resume from %s/agent", config->state);

    if (!isempty(identity->fleet.hex)) {
        *ret_joined_anew = has_token && try_to_join_anew(config, &joining, identity);
        return 0;
    }

    if (!join_token)
        return error_set(error, -EINVAL, "this node has not joined: put the output of `refit node token` in %s",
                         config->join_token_file);
    if (!has_token)
        return error_set(error, -EINVAL, "%s does not hold a whole join token", config->join_token_file);

    r = join(config, &joining, identity, error);
    if (r < 0)
        return error_prefix(error, r, "cannot join");

    *ret_joined_anew = false;
    return 0;
}

int identity_read_link(Identity *identity, const json_t *reply, Error *error) {
    if (!streq(json_text_at(reply, "fleet"), identity->fleet.hex) || read_membership(reply, identity) < 0)
        return error_set(error, -EBADMSG, "the coordinator's reply names another fleet, or no key");
    return 0;
}
