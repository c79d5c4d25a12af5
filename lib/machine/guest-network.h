/* The addresses that a guest sees. They are the same in every sandbox, because each VM's tap is alone in a network
 * namespace. Its own are from 198.18.0.0/15, which is set aside for tests of networks and routed nowhere. */
#pragma once

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

#define GATEWAY_ADDRESS IPV4(198, 19, 255, 253)
#define GATEWAY_ADDRESS_TEXT "198.19.255.253"
#define GUEST_ADDRESS IPV4(198, 19, 255, 254)
#define GUEST_ADDRESS_TEXT "198.19.255.254"
#define GUEST_NETMASK IPV4(255, 255, 255, 252)

/* Fixed, so that a guest is given no trace of the host. */
#define GUEST_MAC "02:00:00:00:00:02"

#define TAP_NAME "tap0"
#define GATEWAY_DNS_PORT 53
#define GATEWAY_PROXY_PORT 3129

/* Each allowed name gets the next stand-in. Agents that guard against inner addresses refuse every range that is set
 * aside, so these are from 28.0.0.0/17, which counts as public and has no servers. */
#define STAND_IN_FIRST IPV4(28, 0, 0, 1)
#define STAND_INS_MAX 16384

/* The first release counted from here, and a guest that has run since may still use those. */
#define STAND_IN_FORMER_FIRST IPV4(198, 18, 0, 1)

/* Every denied name gets this one, where a client can be told why. */
#define STAND_IN_DENIED IPV4(198, 19, 255, 249)
#define IS_STAND_IN_RANGE(address) ((address) >> 15 == STAND_IN_FIRST >> 15 || (address) >> 17 == STAND_IN_DENIED >> 17)
