#include "proto/api-client.h"

#include "common/file.h"
#include "common/text.h"
#include "proto/succession.h"

#define SUCCESSION_SIZE_MAX MIB
#define SUCCESSION_TIMEOUT_USEC (20 * USEC_PER_SEC)

int api_client_init(ApiClient *client, const char *url, const char *token) {
    _cleanup_(text_wipep) char *copy = xstrdup(token);
    const char *stripped = text_strip(copy);
    Pin pin;

    if (token_parse(stripped, NULL, &pin) < 0)
        return -EINVAL;

    *client = (ApiClient){url, .pin = pin};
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

bool api_follow_succession(ApiClient *client) {
    _cleanup_free_ char *url = path_join(client->url, &SUCCESSION_PATH[1]);
    _cleanup_buffer_ Buffer text = BUFFER(SUCCESSION_SIZE_MAX);
    _cleanup_(http_reply_done) HttpReply reply = {0};
    _cleanup_json_ json_t *chain = NULL;
    HttpCall call = {.url = url,
                     .trusts_anyone = true,
                     .timeout_usec = SUCCESSION_TIMEOUT_USEC,
                     .on_data = take_succession,
                     .userdata = &text};
    Pin pin = client->pin;

    if (http_call(&call, &reply, NULL) < 0 || json_parse("", text.data, text.size, &chain, NULL) < 0 ||
        !succession_follow(chain, &pin))
        return false;

    api_client_set_pin(client, &pin);
    return true;
}

static char *address_call(const ApiClient *client, HttpCall *call) {
    char *url = path_join(client->url, call->url + 1);

    call->url = url;
    call->bearer = client->token;
    call->pin = client->pin.bytes;
    return url;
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

int api_call(const ApiClient *client, HttpCall call, json_t **ret, Error *error) {
    ApiClient current = *client;
    _cleanup_free_ char *url = address_call(&current, &call);
    _cleanup_(http_reply_done) HttpReply reply = {0};
    int r;

    r = http_call(&call, &reply, error);
    if (r == -EKEYREJECTED && api_follow_succession(&current))
        r = http_call(&call, &reply, error);
    if (r < 0)
        return r;
    if (reply.status / 100 != 2)
        return refusal(&reply, error);

    if (ret && json_parse(url, reply.body.data, reply.body.size, ret, error) < 0)
        return -EBADMSG;
    return 0;
}

int api_send(const ApiClient *client, const char *method, const char *path, const json_t *body, json_t **ret,
             Error *error) {
    _cleanup_free_ char *text = body ? json_format(body, false) : NULL;

    return api_call(client, (HttpCall){.method = method, .url = path, .json_body = text}, ret, error);
}

int api_download(const ApiClient *client, HttpCall call, const char *target, uint64_t limit, Error *error) {
    ApiClient current = *client;
    __attribute__((unused)) _cleanup_free_ char *url = address_call(&current, &call);
    int r = http_download_rest(&call, target, limit, error);

    return r == -EKEYREJECTED && api_follow_succession(&current) ? http_download_rest(&call, target, limit, error) : r;
}
