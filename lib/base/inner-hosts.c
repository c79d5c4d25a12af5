#include "lib/base/inner-hosts.h"

#include <curl/curl.h>
#include <ifaddrs.h>
#include <netdb.h>

#include "lib/base/ip.h"
#include "lib/base/text.h"

/* libcurl would spell any other name in its own way, and then not find it among the pinned ones. */
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)
DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)
DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

typedef struct Origin {
    char host[256]; /* in lower case; an IPv6 address has its brackets */
    char port[8];
} Origin;

static int origin_parse(const char *url, Origin *ret) {
    _cleanup_(curl_url_cleanupp) CURLU *parsed = must(curl_url());
    _cleanup_(curl_freep) char *host = NULL, *port = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) != CURLUE_OK ||
        curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) != CURLUE_OK)
        return -EINVAL;
    if (strlen(host) >= sizeof(ret->host) || !consists_of(text_to_lower(host), HOST_CHARACTERS) || endswith(host, "."))
        return -EINVAL;

    STRING_COPY(ret->host, host);
    STRING_COPY(ret->port, port);
    return 0;
}

bool inner_host_is_valid(const char *text) {
    _cleanup_free_ char *url = xasprintf("http://%s", text);
    Origin origin;

    return !strpbrk(text, "/?#@") && origin_parse(url, &origin) == 0;
}

static bool is_allowed(const Vector *allowed, const Origin *origin) {
    _cleanup_free_ char *with_port = xasprintf("%s:%s", origin->host, origin->port);

    VECTOR_FOREACH(const char, entry, allowed)
        if (strcasecmp(entry, origin->host) == 0 || strcasecmp(entry, with_port) == 0)
            return true;
    return false;
}

/* A host's own address and its neighbours' may be public ones. */
static bool is_on_link(const struct ifaddrs *interfaces, const Ip *ip) {
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        IpRange network = {0};
        Ip mask;

        if (!ip_from_socket_address(interface->ifa_addr, &network.base) ||
            !ip_from_socket_address(interface->ifa_netmask, &mask))
            continue;

        /* The mask of an IPv4 address covers only the last 32 of the 128 bits. */
        network.prefix = ip_is_v4(&network.base) ? 96 : 0;
        for (size_t i = network.prefix / 8; i < sizeof(mask.bytes); i++)
            network.prefix += (unsigned)__builtin_popcount(mask.bytes[i]);
        if (ip_range_contains(&network, ip))
            return true;
    }
    return false;
}

static int find_public_addresses(const Origin *origin, Vector *texts, Error *error) {
    const char *start = origin->host + strspn(origin->host, "[");
    _cleanup_free_ char *name = xstrndup(start, strcspn(start, "]"));
    _cleanup_(freeaddrinfop) struct addrinfo *addresses = NULL;
    _cleanup_(freeifaddrsp) struct ifaddrs *interfaces = NULL;
    int r;

    if (getifaddrs(&interfaces) < 0)
        return error_set(error, -errno, "cannot list this host's own addresses: %m");

    r = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (r != 0)
        return error_set(error, -ENOTCONN, "cannot look up %s: %s", name, gai_strerror(r));

    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        Ip ip;

        if (!ip_from_socket_address(address->ai_addr, &ip) || !ip_is_public(&ip) || is_on_link(interfaces, &ip))
            return error_set(error, -EPERM, "%s:%s is on this host or an inner network", origin->host, origin->port);
        vector_push(texts, xasprintf(ip_is_v4(&ip) ? "%s" : "[%s]", FORMAT_IP(&ip)));
    }
    return 0;
}

int inner_hosts_check(const Vector *allowed, const char *url, char **ret_pin, Error *error) {
    _cleanup_strings_ Vector addresses = {0};
    _cleanup_free_ char *joined = NULL;
    Origin origin;
    int r;

    if (origin_parse(url, &origin) < 0)
        return error_set(error, -EINVAL, "\"%.200s\" is not a URL with a plain host name or address", url);
    if (is_allowed(allowed, &origin)) {
        *ret_pin = NULL;
        return 0;
    }

    r = find_public_addresses(&origin, &addresses, error);
    if (r < 0)
        return r;

    joined = strings_join(&addresses, ",");
    *ret_pin = origin.host[0] == '[' ? NULL : xasprintf("%s:%s:%s", origin.host, origin.port, joined);
    return 0;
}
