#include "lib/client/api-request.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

static int add_later_pages(const ApiClient *client, const char *path, json_t *reply, Error *error) {
    while (json_is_string(json_at(reply, "next"))) {
        _cleanup_free_ char *next = xstrdup(path);
        _cleanup_json_ json_t *page = NULL;
        const char *key;
        json_t *value;
        int r;

        route_add_query(&next, "cursor", json_text_at(reply, "next"));
        r = api_send(client, "GET", next, NULL, &page, error);
        if (r < 0)
            return r;

        json_object_del(reply, "next");
        json_object_foreach(page, key, value)
            if (json_array_extend(json_object_get(reply, key), value) < 0)
                json_object_set(reply, key, value);
    }
    json_object_del(reply, "next");
    return 0;
}

int api_request(const ApiClient *client, const char *method, const char *path, const json_t *body, json_t **ret,
                Error *error) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = api_send(client, method, path, body, &reply, error);
    if (r < 0)
        return r;

    r = add_later_pages(client, path, reply, error);
    if (r < 0)
        return r;

    if (ret)
        *ret = TAKE_PTR(reply);
    return 0;
}

char *route(const char *prefix, const char *text, const char *suffix) {
    _cleanup_free_ char *escaped = url_escape(text);

    return xasprintf("%s%s%s", prefix, escaped, text_or(suffix, ""));
}

void route_add_query(char **path, const char *key, const char *value) {
    _cleanup_free_ char *old = NULL, *escaped = NULL;

    if (!value)
        return;

    old = *path;
    escaped = url_escape(value);
    *path = xasprintf("%s%c%s=%s", old, strchr(old, '?') ? '&' : '?', key, escaped);
}
