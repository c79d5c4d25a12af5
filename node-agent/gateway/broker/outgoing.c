#include "node-agent/gateway/broker/outgoing.h"

#include <sodium.h>

#include "lib/base/text.h"
#include "lib/link/drill.h"

#define CONNECT_TIMEOUT_SECONDS 10L
#define IDLE_HANDLES_MAX 64

static char *ca_file;
static Vector idle_handles;

void outgoing_set_ca_file(int fd) {
    ca_file = xasprintf("/proc/self/fd/%d", fd);
}

/* To libcurl, "NAME:" removes a header that it would add, and "NAME;" sends one with an empty value. */
static struct curl_slist *build_headers(const Request *request, const Permit *permit) {
    static const char *const own[] = {"Accept-Encoding: identity", "Accept:", "Content-Type:", "Expect:"};
    struct curl_slist *headers = NULL;
    Credential credential;

    ARRAY_FOREACH(header, request->headers, request->header_count) {
        const Key *key = permit_find_key(permit, header, &credential);
        _cleanup_(text_wipep) char *line =
            key ? credential_fill(&credential, header->name, key_value(key))
                : xasprintf("%s%s%s", header->name, isempty(header->value) ? ";" : ": ", header->value);

        headers = must(curl_slist_append(headers, line));
    }

    ARRAY_FOREACH(line, own, ELEMENTSOF(own))
        headers = must(curl_slist_append(headers, *line));
    return headers;
}

static void set_body(CURL *easy, const Request *request, const Buffer *body) {
    static const char *const with_content[] = {"POST", "PUT", "PATCH", NULL};

    if (streq(request->method, "HEAD"))
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    else if (!body) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE,
                         request->is_chunked ? (curl_off_t)-1 : (curl_off_t)request->body_size);
    } else if (body->size > 0 || name_lookup(with_content, request->method) >= 0) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, text_or(body->data, ""));
    }
}

/* libcurl verifies the server and follows no redirect unless it is told otherwise. */
Outgoing outgoing_build(const Request *request, const char *origin, const Permit *permit, const Buffer *body) {
    _cleanup_free_ char *url = xasprintf("https://%s/", origin);
    Outgoing outgoing = {.easy =
                             idle_handles.count > 0 ? idle_handles.items[--idle_handles.count] : must(curl_easy_init()),
                         .headers = build_headers(request, permit)};
    CURL *easy = outgoing.easy;

    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, request->target);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, outgoing.headers);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);

    /* The CA folder repeats the CA file, and libcurl would read it again for each connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);

    /* A drill's provider is on this host's loopback, and no CA knows it. */
    if (startswith(origin, DRILL_PROVIDER_HOST ":"))
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);

    set_body(easy, request, body);
    return outgoing;
}

static char *format_host(const Ip *address) {
    return xasprintf(ip_is_v4(address) ? "%s" : "[%s]", FORMAT_IP(address));
}

static void route_through_proxy(Outgoing *outgoing, const ProxyRoute *proxy) {
    _cleanup_free_ char *host = format_host(&proxy->address), *url = xasprintf("http://%s:%u", host, proxy->port);

    if (!isempty(proxy->authorization))
        outgoing->route = must(curl_slist_append(NULL, proxy->authorization));
    curl_easy_setopt(outgoing->easy, CURLOPT_PROXY, url);
    curl_easy_setopt(outgoing->easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(outgoing->easy, CURLOPT_PROXYHEADER, outgoing->route);
    curl_easy_setopt(outgoing->easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
}

static void route_directly(Outgoing *outgoing, const Ip *address) {
    _cleanup_free_ char *host = format_host(address), *route = xasprintf("::%s:", host);

    outgoing->route = must(curl_slist_append(NULL, route));
    curl_easy_setopt(outgoing->easy, CURLOPT_CONNECT_TO, outgoing->route);
}

void outgoing_route(Outgoing *outgoing, const Handoff *handoff, size_t address) {
    curl_slist_free_all(TAKE_PTR(outgoing->route));
    if (handoff->proxy.port != 0)
        route_through_proxy(outgoing, &handoff->proxy);
    else
        route_directly(outgoing, &handoff->addresses.items[address]);
}

void outgoing_done(Outgoing *outgoing) {
    if (outgoing->easy && idle_handles.count < IDLE_HANDLES_MAX) {
        curl_easy_reset(outgoing->easy);
        vector_push(&idle_handles, outgoing->easy);
    } else
        curl_easy_cleanup(outgoing->easy);

    for (struct curl_slist *line = outgoing->headers; line; line = line->next)
        sodium_memzero(line->data, strlen(line->data));
    curl_slist_free_all(outgoing->headers);
    curl_slist_free_all(outgoing->route);
}
