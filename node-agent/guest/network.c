#include "node-agent/guest/network.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>

#include "lib/base/file.h"
#include "lib/base/interface.h"
#include "lib/base/text.h"
#include "lib/machine/guest-network.h"
#include "node-agent/guest/processes.h"

#define CARD "eth0"

int network_raise(Error *error) {
    int r;

    r = interface_raise("lo", 0, 0, error);
    if (r < 0)
        return r;

    /* The boot test's VM has no network card. */
    if (if_nametoindex(CARD) == 0)
        return 0;

    r = interface_raise(CARD, GUEST_ADDRESS, GUEST_NETMASK, error);
    if (r < 0)
        return r;

    return interface_set_default_route(GATEWAY_ADDRESS, error);
}

/* Unlike 127.0.0.1, ::1 goes when lo goes down, and a socket can then neither bind nor connect to it. */
static void stand_in_for_ipv6_loopback(bool is_on) {
    _cleanup_close_ int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct in6_rtmsg route = {
        .rtmsg_dst = IN6ADDR_LOOPBACK_INIT,
        .rtmsg_dst_len = 128,
        .rtmsg_flags = RTF_UP,
        .rtmsg_ifindex = (int)if_nametoindex(CARD),
    };

    ioctl(fd, is_on ? SIOCADDRT : SIOCDELRT, &route);
    file_write_setting("/proc/sys/net/ipv6/ip_nonlocal_bind", is_on ? "1" : "0", NULL);
}

void network_hush(bool is_for_restore) {
    interface_lower("lo", NULL);
    if (is_for_restore)
        stand_in_for_ipv6_loopback(true);
    else
        interface_lower(CARD, NULL);
}

void network_resume(void) {
    stand_in_for_ipv6_loopback(false);
    network_raise(NULL);
}

/* The guest has no IPv6 route out, so that is always an IPv4 address, though it may be written as IPv6. */
static bool leads_outside(int fd) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = {0};
    uint32_t address;

    if (getpeername(fd, &peer.any, &(socklen_t){sizeof(peer)}) < 0)
        return false;

    if (peer.any.sa_family == AF_INET)
        address = ntohl(peer.v4.sin_addr.s_addr);
    else if (peer.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr))
        address = ntohl(peer.v6.sin6_addr.s6_addr32[3]);
    else
        return false;
    return address >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET && address != GUEST_ADDRESS;
}

/* Disconnecting would drop what has arrived and is not read yet. Such a socket is given a probe that fails instead. */
static void reset_connection(int fd) {
    static const int probe_options[] = {TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT};
    const int one = 1;
    int unread = 0;

    if (ioctl(fd, FIONREAD, &unread) == 0 && unread == 0 &&
        connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0)
        return;

    ARRAY_FOREACH(option, probe_options, ELEMENTSOF(probe_options))
        setsockopt(fd, IPPROTO_TCP, *option, &one, sizeof(one));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &one, sizeof(one));
}

static int reset_if_outbound(const OpenFile *file, void *userdata) {
    _cleanup_close_ int process_fd = startswith(file->target, "socket:") ? pidfd_open(file->pid, 0) : -1;
    _cleanup_close_ int fd = process_fd >= 0 ? pidfd_getfd(process_fd, file->fd, 0) : -1;
    int type = 0;

    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 && type == SOCK_STREAM &&
        leads_outside(fd))
        reset_connection(fd);
    return 0;
}

void network_reset_outbound(void) {
    processes_visit_files(reset_if_outbound, NULL);
}

static bool is_stock(const struct ifaddrs *entry) {
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)entry->ifa_addr;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)entry->ifa_addr;

    if (!streq(entry->ifa_name, "lo") && !streq(entry->ifa_name, CARD))
        return false;
    if (v4 && v4->sin_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ||
               ntohl(v4->sin_addr.s_addr) == GUEST_ADDRESS;
    return !v6 || v6->sin6_family != AF_INET6 || IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr) ||
           IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr);
}

bool network_was_changed(void) {
    struct ifaddrs *entries;
    bool was_changed = false;

    if (getifaddrs(&entries) < 0)
        return true;

    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        was_changed |= !is_stock(entry);
    freeifaddrs(entries);
    return was_changed;
}
