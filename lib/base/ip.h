/* IP addresses of either family in one form: an IPv4 address is kept as ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>

#include "lib/base/address.h"

typedef struct Ip {
    uint8_t bytes[16];
} Ip;

typedef struct IpRange {
    Ip base;
    unsigned prefix; /* of the 128 bits */
} IpRange;

int ip_parse(const char *text, Ip *ret);
Ip ip_from_v4(uint32_t host_order);
bool ip_is_v4(const Ip *ip);

/* False for another family. */
bool ip_from_socket_address(const struct sockaddr *address, Ip *ret);

/* Fills in only the socket address, and gives its size. */
socklen_t ip_to_socket_address(const Ip *ip, uint16_t port, Address *ret);

const char *ip_format(char text[INET6_ADDRSTRLEN], const Ip *ip);
#define FORMAT_IP(ip) ip_format((char[INET6_ADDRSTRLEN]){0}, (ip))

/* A range of one family holds no address of the other. */
bool ip_range_contains(const IpRange *range, const Ip *ip);

/* Whether it is an ordinary address on the Internet: not loopback, link-local, private, multicast or reserved, nor
 * an IPv6 address that is only a way to write an IPv4 one. */
bool ip_is_public(const Ip *ip);
