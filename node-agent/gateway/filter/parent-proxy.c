#include "node-agent/gateway/filter/parent-proxy.h"

#include <sys/socket.h>

#include "lib/base/text.h"
#include "lib/policy/greeting.h"
#include "proto/message.h"

static ParentProxy *proxy;
static char peeked[GREETING_SIZE_MAX + 1];

void parent_proxy_start(const ParentProxy *settings) {
    proxy = message_clone(settings);
}

const char *parent_proxy_host(void) {
    return proxy->host;
}

ProxyRoute parent_proxy_route(const Ip *address) {
    ProxyRoute route = {.address = *address, .port = (uint16_t)proxy->port};

    STRING_COPY(route.authorization, proxy->authorization);
    return route;
}

static bool is_at_or_below(const char *name, const char *domain) {
    size_t extra = strlen(name) - strlen(domain);

    return endswith(name, domain) && (extra == 0 || name[extra - 1] == '.');
}

bool parent_proxy_serves(const char *name, const Addresses *addresses) {
    if (!proxy)
        return false;

    ARRAY_FOREACH(domain, proxy->direct, name ? proxy->n_direct : 0)
        if (is_at_or_below(name, *domain))
            return false;
    ARRAY_FOREACH(address, addresses->items, addresses->count)
        if (!ip_is_public(address))
            return false;
    return true;
}

/* `start` ends within a head, so the login can follow it. The socket has nothing else to send, and so takes it all. */
static int send_with_login(int proxy_fd, const char *start, const char *rest) {
    _cleanup_free_ char *text =
        xasprintf("%s%s%s%s", start, proxy->authorization, isempty(proxy->authorization) ? "" : "\r\n", rest);

    return send(proxy_fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text) ? 0 : -ENOBUFS;
}

int parent_proxy_ask_tunnel(int proxy_fd, const char *host, uint16_t port) {
    _cleanup_free_ char *start = xasprintf("CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", host, port, host, port);

    return send_with_login(proxy_fd, start, "\r\n");
}

/* Leaves the text up to and with `ending` in `peeked`, and gives its size. */
static int peek_until(int fd, const char *ending) {
    ssize_t n = recv(fd, peeked, GREETING_SIZE_MAX, MSG_PEEK);
    const char *found = n > 0 ? memmem(peeked, (size_t)n, ending, strlen(ending)) : NULL;
    size_t size;

    if (n < 0)
        return -errno;
    if (!found)
        return n == 0 || n == GREETING_SIZE_MAX ? -EBADMSG : -EAGAIN;

    size = (size_t)(found - peeked) + strlen(ending);
    peeked[size] = '\0';
    return (int)size;
}

static int take_until(int fd, const char *ending) {
    int size = peek_until(fd, ending);

    return size < 0 || recv(fd, peeked, (size_t)size, 0) == size ? size : -EIO;
}

int parent_proxy_read_tunnel(int proxy_fd) {
    int r;

    r = take_until(proxy_fd, "\r\n\r\n");
    if (r < 0)
        return r;

    return startswith(peeked, "HTTP/1.") && startswith(strchrnul(peeked, ' '), " 2") ? 0 : -ECONNREFUSED;
}

int parent_proxy_pass_request_line(int guest_fd, int proxy_fd, const char *host) {
    _cleanup_free_ char *line = NULL;
    char *rest = peeked;
    const char *method;
    int size, r;

    size = take_until(guest_fd, "\r\n");
    if (size < 0)
        return -EBADMSG;

    /* A proxy may answer a TRACE itself, with the request and so with the login. */
    method = strsep(&rest, " ");
    if (!rest || rest[0] != '/' || strncasecmp(method, "TRAC", strlen("TRAC")) == 0 ||
        strcasecmp(method, "CONNECT") == 0)
        return -EBADMSG;

    line = xasprintf("%s http://%s%s", method, host, rest);
    r = send_with_login(proxy_fd, line, "Connection: close\r\n");
    if (r < 0)
        return r;

    return size;
}

int parent_proxy_check_reply(int proxy_fd, uint64_t *ret_cleared) {
    int size = peek_until(proxy_fd, "\r\n\r\n");
    const char *status = strchrnul(peeked, ' ');

    if (size < 0)
        return size;

    /* Squid's error pages may quote the request, with the login. */
    if (startswith(status, " 407") || strcasestr(peeked, "\nX-Squid-Error:"))
        return -ECONNREFUSED;

    *ret_cleared = startswith(status, " 1") && !startswith(status, " 101") ? (uint64_t)size : UINT64_MAX;
    return 0;
}
