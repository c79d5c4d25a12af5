#include "node-agent/gateway/broker/endpoints.h"

#include <fnmatch.h>

#include "lib/base/text.h"

#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/-_.:"

/* A gateway may put anything in front of these. A star is one segment. */
static const struct {
    const char *method, *ending;
    Style style;
} endpoints[] = {
    {.method = "POST", .ending = "/v1/messages", .style = STYLE_MESSAGES},
    {.method = "POST", .ending = "/v1/chat/completions", .style = STYLE_CHAT},
    {.method = "POST", .ending = "/v1/responses", .style = STYLE_RESPONSES},
    {.method = "POST", .ending = "/v1/embeddings", .style = STYLE_EMBEDDINGS},

    {.method = "POST", .ending = "/v1/messages/count_tokens", .style = STYLE_FREE},
    {.method = "POST", .ending = "/v1/responses/input_tokens", .style = STYLE_FREE},
    {.method = "POST", .ending = "/v1/moderations", .style = STYLE_FREE},
    {.method = "GET", .ending = "/v1/models", .style = STYLE_FREE},
    {.method = "GET", .ending = "/v1/models/*", .style = STYLE_FREE},
    {.method = "GET", .ending = "/v1/files", .style = STYLE_FREE},
    {.method = "GET", .ending = "/v1/files/*", .style = STYLE_FREE},
    {.method = "GET", .ending = "/v1/responses/*", .style = STYLE_FREE},
    {.method = "GET", .ending = "/v1/responses/*/input_items", .style = STYLE_FREE},
    {.method = "DELETE", .ending = "/v1/responses/*", .style = STYLE_FREE},
};

static bool ends_as(const char *path, const char *ending) {
    for (const char *rest = path; (rest = strstr(rest, "/v1/")); rest++)
        if (fnmatch(ending, rest, FNM_PATHNAME) == 0)
            return true;
    return false;
}

Style style_of(const char *method, const char *target) {
    _cleanup_free_ char *path = xstrndup(target, strcspn(target, "?"));

    /* A server may read such a path as another one. */
    if (!consists_of(path, PATH_CHARACTERS) || strstr(path, "/."))
        return STYLE_UNKNOWN;

    ARRAY_FOREACH(endpoint, endpoints, ELEMENTSOF(endpoints))
        if (streq(method, endpoint->method) && ends_as(path, endpoint->ending))
            return endpoint->style;
    return STYLE_UNKNOWN;
}
