#include "node-agent/agent/proxy-settings.h"

#include <curl/curl.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/policy/rule.h"
#include "proto/message.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)

static char *read_part(CURLU *url, CURLUPart part) {
    char *found = NULL, *copy;

    curl_url_get(url, part, &found, CURLU_DEFAULT_PORT | (part == CURLUPART_HOST ? 0 : CURLU_URLDECODE));
    copy = xstrdup(text_or(found, ""));
    curl_free(found);
    return copy;
}

static char *format_authorization(CURLU *url) {
    _cleanup_free_ char *user = read_part(url, CURLUPART_USER), *password = read_part(url, CURLUPART_PASSWORD);
    _cleanup_free_ char *login = xasprintf("%s:%s", user, password), *encoded = base64_encode(login, strlen(login));

    return isempty(user) ? xstrdup("") : xasprintf("Proxy-Authorization: Basic %s", encoded);
}

/* People write ".example.com" and "*.example.com" too, and mean the same. */
static int read_direct_names(const Document *document, const Vector *given, Vector *names, Error *error) {
    if (given->count > NO_PROXY_NAMES_MAX)
        return document_error(document, "no_proxy", error, "has more than the limit of %d names", NO_PROXY_NAMES_MAX);

    VECTOR_FOREACH(const char, text, given) {
        const char *domain = text + strspn(text, "*.");
        char name[HOST_NAME_SIZE];

        if (!host_name_normalise(domain, strlen(domain), name))
            return document_error(document, "no_proxy", error,
                                  "must hold host names, and \"%.80s\" is none; private addresses are always direct",
                                  text);
        strings_add(names, name);
    }
    return 0;
}

int proxy_settings_read(const Document *document, const char *url, const Vector *direct, ParentProxy **ret,
                        Error *error) {
    _cleanup_(curl_url_cleanupp) CURLU *parsed = must(curl_url());
    _cleanup_free_ char *host = NULL, *port = NULL, *authorization = NULL;
    _cleanup_strings_ Vector names = {0};
    ParentProxy proxy = PARENT_PROXY__INIT;
    char *bracketed;
    int r;

    if (isempty(url))
        return 0;
    if (!startswith(url, "http://") || curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK)
        return document_error(document, "proxy", error, "must be of the form http://[USER:PASSWORD@]HOST:PORT");

    r = read_direct_names(document, direct, &names, error);
    if (r < 0)
        return r;

    host = read_part(parsed, CURLUPART_HOST);
    port = read_part(parsed, CURLUPART_PORT);
    authorization = format_authorization(parsed);

    bracketed = host + strspn(host, "[");
    proxy.host = strsep(&bracketed, "]");
    proxy.port = (uint32_t)strtoul(port, NULL, 10);
    proxy.authorization = authorization;
    proxy.direct = (char **)names.items;
    proxy.n_direct = names.count;
    *ret = message_clone(&proxy);
    return 0;
}
