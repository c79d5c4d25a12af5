#include "lib/base/interface.h"

#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "lib/base/text.h"

static struct sockaddr socket_address(uint32_t address) {
    union {
        struct sockaddr_in v4;
        struct sockaddr any;
    } both = {.v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(address)}};

    return both.any;
}

static int set_address(int fd, unsigned long command, struct ifreq request, uint32_t address) {
    request.ifr_addr = socket_address(address);
    return ioctl(fd, command, &request);
}

int interface_raise(const char *name, uint32_t address, uint32_t netmask, Error *error) {
    _cleanup_close_ int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_flags = IFF_UP | IFF_RUNNING};

    STRING_COPY(request.ifr_name, name);
    if ((address != 0 && (set_address(fd, SIOCSIFADDR, request, address) < 0 ||
                          set_address(fd, SIOCSIFNETMASK, request, netmask) < 0)) ||
        ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_set(error, -errno, "cannot bring %s up: %m", name);
    return 0;
}

int interface_lower(const char *name, Error *error) {
    _cleanup_close_ int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {0};

    STRING_COPY(request.ifr_name, name);
    if (ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return error_set(error, -errno, "cannot take %s down: %m", name);
    return 0;
}

int interface_set_default_route(uint32_t gateway, Error *error) {
    _cleanup_close_ int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct rtentry route = {
        .rt_dst = socket_address(0),
        .rt_genmask = socket_address(0),
        .rt_gateway = socket_address(gateway),
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };

    if (ioctl(fd, SIOCADDRT, &route) < 0)
        return error_set(error, -errno, "cannot set the default route: %m");
    return 0;
}
