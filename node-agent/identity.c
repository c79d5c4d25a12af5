#include "node-agent/identity.h"

#include "common/base64.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/token.h"

#define IDENTITY_PATH "identity.json"
#define IDENTITY_FORMAT 1
#define RETRY_USEC_MAX (30 * USEC_PER_SEC)

int identity_save(const Identity *identity, Error *error) {
    _cleanup_free_ char *secret = base64_encode(&identity->secret_key, sizeof(LinkKey));
    _cleanup_free_ char *coordinator = base64_encode(&identity->coordinator_key, sizeof(LinkKey));
    _cleanup_json_ json_t *json =
        json_build("{si ss ss ss ss so so}", "format", IDENTITY_FORMAT, "secret_key", secret, "token",
                   identity->api.token, "fleet", identity->fleet.hex, "link_key", coordinator, "link_port",
                   json_count(identity->link_port), "epoch", json_count(identity->epoch));
    _cleanup_free_ char *text = json_format(json, true);

    return file_write_text(IDENTITY_PATH, text, 0600, error);
}

/* The file and the reply to a join use the same keys. */
static int read_membership(const json_t *json, Identity *identity) {
    STRING_COPY(identity->fleet.hex, json_text_at(json, "fleet"));
    identity->link_port = json_count_at(json, "link_port");
    return base64_decode_exact(json_text_at(json, "link_key"), &identity->coordinator_key, sizeof(LinkKey));
}

static int load(const AgentConfig *config, Identity *identity, Error *error) {
    _cleanup_json_ json_t *json = NULL;
    int r;

    r = json_read_file(IDENTITY_PATH, 64 * KIB, &json, error);
    if (r < 0)
        return r;

    identity->epoch = json_count_at(json, "epoch");
    if (json_count_at(json, "format") != IDENTITY_FORMAT || read_membership(json, identity) < 0 ||
        base64_decode_exact(json_text_at(json, "secret_key"), &identity->secret_key, sizeof(LinkKey)) < 0 ||
        api_client_init(&identity->api, config->coordinator, json_text_at(json, "token")) < 0)
        return error_set(error, -EBADMSG, IDENTITY_PATH " is damaged, or is from a newer Refit");
    return 0;
}

/* The keys are on disk before the coordinator hears of them, so a join that is cut short can be repeated. */
static int make_keys(const AgentConfig *config, const ApiClient *joining, Identity *identity, Error *error) {
    _cleanup_free_ char *token = NULL;
    Pin pin;

    if (identity->api.pin && streq(identity->api.pin, joining->pin))
        return 0;

    token_parse(joining->token, NULL, &pin);
    token = token_generate(&pin);
    api_client_done(&identity->api);
    api_client_init(&identity->api, config->coordinator, token);
    identity->secret_key = link_key_generate();
    return identity_save(identity, error);
}

static int request_join(const AgentConfig *config, const ApiClient *joining, Identity *identity, Error *error) {
    LinkKey public = link_key_public(&identity->secret_key);
    _cleanup_free_ char *key = base64_encode(&public, sizeof(public));
    _cleanup_json_ json_t *body = NULL, *reply = NULL;
    Digest token_hash;
    int r;

    token_parse(identity->api.token, &token_hash, NULL);
    body = json_build("{ss ss ss}", "name", config->name, "link_key", key, "token_sha256", token_hash.hex);

    for (unsigned attempt = 0; (r = api_send(joining, "POST", "/v1/join", body, &reply, error)) == -ENOTCONN;
         attempt++) {
        log_warning("cannot join yet: %s", error->message);
        sleep_usec(backoff_usec(attempt, RETRY_USEC_MAX));
    }
    if (r < 0)
        return r;

    if (read_membership(reply, identity) < 0 || !id_is_valid(identity->fleet.hex))
        return error_set(error, -EBADMSG, "the coordinator's reply names no fleet or no key");
    return identity_save(identity, error);
}

int identity_establish(const AgentConfig *config, const char *join_token, Identity *identity, Error *error) {
    _cleanup_(api_client_done) ApiClient joining = {0};
    int r;

    r = load(config, identity, error);
    if (r < 0 && r != -ENOENT)
        return error_prefix(error, -EBADMSG, "cannot resume from %s/agent", config->state);
    if (!isempty(identity->fleet.hex))
        return 0;

    if (!join_token)
        return error_set(error, -EINVAL, "this node has not joined: put the output of `refit node token` in %s",
                         config->join_token_file);
    if (api_client_init(&joining, config->coordinator, join_token) < 0)
        return error_set(error, -EINVAL, "%s does not hold a whole join token", config->join_token_file);

    r = make_keys(config, &joining, identity, error);
    if (r >= 0)
        r = request_join(config, &joining, identity, error);
    if (r < 0)
        return error_prefix(error, r, "cannot join");

    log_info("joined fleet %s as %s", identity->fleet.hex, config->name);
    return 0;
}

int identity_take_link(Identity *identity, const json_t *reply, Error *error) {
    Identity newer = *identity;
    int r;

    if (read_membership(reply, &newer) < 0 || !streq(newer.fleet.hex, identity->fleet.hex))
        return error_set(error, -EBADMSG, "the coordinator's reply names another fleet, or no key");
    if (newer.link_port == identity->link_port &&
        memcmp(&newer.coordinator_key, &identity->coordinator_key, sizeof(LinkKey)) == 0)
        return 0;

    r = identity_save(&newer, error);
    if (r < 0)
        return r;

    *identity = newer;
    return 1;
}
