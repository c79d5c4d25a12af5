#include "lib/base/address.h"

#include <arpa/inet.h>

#include "lib/base/text.h"

int address_parse(const char *text, Address *ret) {
    const char *colon = strrchr(text, ':');
    bool bracketed = colon && text[0] == '[' && colon[-1] == ']';
    _cleanup_free_ char *host = NULL;
    Address address = {0};
    uint64_t port;

    if (!colon || parse_uint(colon + 1, &port) < 0 || port < 1 || port > UINT16_MAX)
        return -EINVAL;

    host = bracketed ? xstrndup(text + 1, (size_t)(colon - text) - 2) : xstrndup(text, (size_t)(colon - text));
    STRING_COPY(address.host, streq(host, "localhost") ? "127.0.0.1" : host);
    address.port = (uint16_t)port;

    if (bracketed)
        address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
    else
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address.port)};
    if (inet_pton(address.any.sa_family, address.host,
                  bracketed ? (void *)&address.v6.sin6_addr : &address.v4.sin_addr) != 1)
        return -EINVAL;

    *ret = address;
    return 0;
}

int address_listen(const Address *address, Error *error) {
    _cleanup_close_ int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address->any, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_set(error, -errno, "cannot listen on %s, port %u: %m", address->host, address->port);
    return TAKE_FD(fd);
}

bool socket_is_from_loopback(int fd) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = {0};

    if (getpeername(fd, &peer.any, &(socklen_t){sizeof(peer)}) < 0)
        return false;
    if (peer.any.sa_family == AF_INET)
        return ntohl(peer.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&peer.v6.sin6_addr) ||
           (IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr) && peer.v6.sin6_addr.s6_addr[12] == IN_LOOPBACKNET);
}
