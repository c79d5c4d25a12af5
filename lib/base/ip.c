#include "lib/base/ip.h"

#include <arpa/inet.h>

#include "lib/base/base.h"

#define V4_OFFSET 12
#define V4(a, b, bits) \
    { .base.bytes = {[10] = 0xff, 0xff, a, b}, .prefix = 96 + (bits) }

Ip ip_from_v4(uint32_t host_order) {
    Ip ip = {.bytes = {[10] = 0xff, 0xff}};

    memcpy(ip.bytes + V4_OFFSET, &(uint32_t){htonl(host_order)}, sizeof(uint32_t));
    return ip;
}

int ip_parse(const char *text, Ip *ret) {
    *ret = ip_from_v4(0);
    return inet_pton(AF_INET, text, ret->bytes + V4_OFFSET) == 1 || inet_pton(AF_INET6, text, ret->bytes) == 1
               ? 0
               : -EINVAL;
}

bool ip_is_v4(const Ip *ip) {
    return memcmp(ip->bytes, ip_from_v4(0).bytes, V4_OFFSET) == 0;
}

bool ip_from_socket_address(const struct sockaddr *address, Ip *ret) {
    if (address && address->sa_family == AF_INET)
        *ret = ip_from_v4(ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr));
    else if (address && address->sa_family == AF_INET6)
        memcpy(ret->bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof(ret->bytes));
    else
        return false;
    return true;
}

socklen_t ip_to_socket_address(const Ip *ip, uint16_t port, Address *ret) {
    if (ip_is_v4(ip)) {
        ret->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&ret->v4.sin_addr, ip->bytes + V4_OFFSET, sizeof(ret->v4.sin_addr));
        return sizeof(ret->v4);
    }

    ret->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ret->v6.sin6_addr, ip->bytes, sizeof(ip->bytes));
    return sizeof(ret->v6);
}

const char *ip_format(char text[INET6_ADDRSTRLEN], const Ip *ip) {
    return ip_is_v4(ip) ? inet_ntop(AF_INET, ip->bytes + V4_OFFSET, text, INET6_ADDRSTRLEN)
                        : inet_ntop(AF_INET6, ip->bytes, text, INET6_ADDRSTRLEN);
}

bool ip_range_contains(const IpRange *range, const Ip *ip) {
    unsigned whole = range->prefix / 8, rest = range->prefix % 8;

    return ip_is_v4(&range->base) == ip_is_v4(ip) && memcmp(range->base.bytes, ip->bytes, whole) == 0 &&
           (rest == 0 || (range->base.bytes[whole] ^ ip->bytes[whole]) >> (8 - rest) == 0);
}

bool ip_is_public(const Ip *ip) {
    static const IpRange global_unicast = {.base.bytes = {0x20}, .prefix = 3};
    static const IpRange special[] = {
        V4(0, 0, 8),
        V4(10, 0, 8),
        V4(100, 64, 10),
        V4(127, 0, 8),
        V4(169, 254, 16),
        V4(172, 16, 12),
        V4(192, 0, 24),
        V4(192, 168, 16),
        V4(198, 18, 15),
        V4(224, 0, 3),
        {.base.bytes = {0x20, 0x01}, .prefix = 32}, /* Teredo */
        {.base.bytes = {0x20, 0x02}, .prefix = 16}, /* 6to4 */
    };

    ARRAY_FOREACH(range, special, ELEMENTSOF(special))
        if (ip_range_contains(range, ip))
            return false;
    return ip_is_v4(ip) || ip_range_contains(&global_unicast, ip);
}
