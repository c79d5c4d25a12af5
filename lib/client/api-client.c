#include "lib/client/api-client.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/client/succession.h"

#define SUCCESSION_SIZE_MAX MIB
#define SUCCESSION_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define FAILOVER_USEC (20 * USEC_PER_SEC)
#define FAILOVER_POLL_USEC (500 * USEC_PER_MSEC)
#define FAILOVER_CONNECT_USEC (4 * USEC_PER_SEC)
#define RATE_LIMITED_TRIES 20

/* A process has one list of addresses, and its threads share what they learn of who leads. */
static atomic_size_t leader_index;

typedef int (*Attempt)(const HttpCall *call, void *userdata, Error *error);

int api_parse_addresses(const char *text, char **ret, Error *error) {
    _cleanup_strings_ Vector given = list_split(text), addresses = {0};

    if (given.count < 1 || given.count > API_ADDRESSES_MAX)
        return error_set(error, -EINVAL, "must be from 1 to %d addresses", API_ADDRESSES_MAX);

    VECTOR_FOREACH(char, address, &given) {
        int r;

        strings_add(&addresses, text_strip(address));
        r = url_parse_origin(addresses.items[address_index], NULL, error);
        if (r < 0)
            return r;
    }

    *ret = strings_join(&addresses, ",");
    return 0;
}

char *api_client_address(const ApiClient *client) {
    _cleanup_strings_ Vector addresses = list_split(client->url);

    return xstrdup(addresses.items[leader_index % addresses.count]);
}

int api_client_init(ApiClient *client, const char *url, const char *token) {
    _cleanup_(text_wipep) char *copy = xstrdup(token);
    const char *stripped = text_strip(copy);
    Pin pin;

    if (token_parse(stripped, NULL, &pin) < 0)
        return -EINVAL;

    *client = (ApiClient){.url = url, .pin = pin};
    STRING_COPY(client->token, stripped);
    return 0;
}

void api_client_set_pin(ApiClient *client, const Pin *pin) {
    client->pin = *pin;
    token_set_pin(client->token, pin);
}

static int take_succession(const void *data, size_t size, void *userdata) {
    return buffer_append(userdata, data, size);
}

static bool follow_succession(ApiClient *client, const char *address) {
    _cleanup_free_ char *url = path_join(address, &SUCCESSION_PATH[1]);
    _cleanup_buffer_ Buffer text = BUFFER(SUCCESSION_SIZE_MAX);
    _cleanup_(http_reply_done) HttpReply reply = {0};
    _cleanup_json_ json_t *chain = NULL;
    HttpCall call = {.url = url,
                     .trusts_anyone = true,
                     .timeout_usec = SUCCESSION_TIMEOUT_USEC,
                     .connect_timeout_usec = strchr(client->url, ',') ? FAILOVER_CONNECT_USEC : 0,
                     .on_data = take_succession,
                     .userdata = &text};
    Pin pin = client->pin;

    if (http_call(&call, &reply, NULL) < 0 || json_parse("", text.data, text.size, &chain, NULL) < 0 ||
        !succession_follow(chain, &pin))
        return false;

    api_client_set_pin(client, &pin);
    return true;
}

bool api_follow_succession(ApiClient *client) {
    _cleanup_free_ char *address = api_client_address(client);

    return follow_succession(client, address);
}

static int try_address(ApiClient client, const char *address, HttpCall call, Attempt attempt, void *userdata,
                       Error *error) {
    _cleanup_free_ char *url = path_join(address, call.url + 1);
    int r;

    call.url = url;
    call.bearer = client.token;
    call.pin = client.pin.bytes;
    r = attempt(&call, userdata, error);
    return r == -EKEYREJECTED && follow_succession(&client, address) ? attempt(&call, userdata, error) : r;
}

static int try_addresses(const ApiClient *client, HttpCall call, Attempt attempt, void *userdata, Error *error) {
    _cleanup_strings_ Vector addresses = list_split(client->url);
    usec_t deadline = now_monotonic() + FAILOVER_USEC;
    bool own_was_sent = false, saw_unknown_key = false;
    size_t first = leader_index;
    int r;

    if (addresses.count <= 1)
        return try_address(*client, client->url, call, attempt, userdata, error);

    call.was_sent = call.was_sent ? call.was_sent : &own_was_sent;
    *call.was_sent = false;
    call.connect_timeout_usec = FAILOVER_CONNECT_USEC;
    for (size_t tries = 1;; tries++) {
        size_t index = (first + tries - 1) % addresses.count;
        Error reason;

        r = try_address(*client, addresses.items[index], call, attempt, userdata, &reason);
        if (*call.was_sent)
            leader_index = index;
        if (r >= 0)
            return r;
        if (*call.was_sent || (r != -ENOTCONN && r != -EKEYREJECTED))
            return error_set(error, r, "%s", reason.message);

        /* An answer under an unknown key is the more useful error, so a later silent address does not replace it. */
        if (!saw_unknown_key)
            error_set(error, r, "none of the %zu coordinators leads: %s", addresses.count, reason.message);
        saw_unknown_key |= r == -EKEYREJECTED;

        if (tries % addresses.count != 0)
            continue;
        if (saw_unknown_key || now_monotonic() > deadline || (call.cancelled && *call.cancelled))
            return saw_unknown_key ? -EKEYREJECTED : -ENOTCONN;
        sleep_usec(FAILOVER_POLL_USEC);
    }
}

static int refusal(const HttpReply *reply, Error *error) {
    _cleanup_json_ json_t *body = NULL;
    int code;

    switch (reply->status) {
    case 400:
    case 413:
        code = -EINVAL;
        break;
    case 401:
    case 403:
        code = -EACCES;
        break;
    case 404:
        code = -ENOENT;
        break;
    case 409:
        code = -EEXIST;
        break;
    default:
        code = -EREMOTEIO;
    }

    if (json_parse("", reply->body.data, reply->body.size, &body, NULL) < 0 || !json_at(body, "error.message"))
        return error_set(error, code, "the coordinator answered with status %ld", reply->status);
    return error_set(error, code, "%s", json_text_at(body, "error.message"));
}

/* Such a request has done nothing, and so may be sent again. */
static bool is_rate_limited(const HttpReply *reply) {
    _cleanup_json_ json_t *body = reply->status == 429 ? json_loadb(reply->body.data, reply->body.size, 0, NULL) : NULL;

    return streq(json_text_at(body, "error.code"), "rate-limited");
}

static int attempt_call(const HttpCall *call, void *reply, Error *error) {
    return http_call(call, reply, error);
}

int api_call(const ApiClient *client, HttpCall call, json_t **ret, Error *error) {
    _cleanup_(http_reply_done) HttpReply reply = {0};
    int r;

    for (unsigned tries = 1;; tries++) {
        r = try_addresses(client, call, attempt_call, &reply, error);
        if (r < 0)
            return r;

        if (!is_rate_limited(&reply) || call.on_upload || call.is_hasty || tries == RATE_LIMITED_TRIES)
            break;

        http_reply_done(&reply);
        sleep_usec(backoff_usec(0, USEC_PER_SEC));
    }
    if (reply.status / 100 != 2)
        return refusal(&reply, error);

    if (ret && json_parse("the coordinator's reply", reply.body.data, reply.body.size, ret, error) < 0)
        return -EBADMSG;
    return 0;
}

int api_call_edge(const char *address, HttpCall call, Error *error) {
    _cleanup_free_ char *url = path_join(address, call.url + 1);
    _cleanup_(http_reply_done) HttpReply reply = {0};
    int r;

    call.url = url;
    r = http_call(&call, &reply, error);
    if (r < 0)
        return r;

    return reply.status / 100 == 2 ? 0 : refusal(&reply, error);
}

int api_send(const ApiClient *client, const char *method, const char *path, const json_t *body, json_t **ret,
             Error *error) {
    _cleanup_free_ char *text = body ? json_format(body, false) : NULL;

    return api_call(client, (HttpCall){.method = method, .url = path, .json_body = text}, ret, error);
}

typedef struct Download {
    const char *target;
    uint64_t limit;
} Download;

static int attempt_download(const HttpCall *call, void *userdata, Error *error) {
    const Download *download = userdata;

    return http_download_rest(call, download->target, download->limit, error);
}

int api_download(const ApiClient *client, HttpCall call, const char *target, uint64_t limit, Error *error) {
    return try_addresses(client, call, attempt_download, &(Download){.target = target, .limit = limit}, error);
}
