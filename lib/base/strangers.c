#include "lib/base/strangers.h"

#include <sys/socket.h>

#include "lib/base/ip.h"

/* The kernel's name for a socket, which unlike its descriptor is never used again. 0 if `fd` is none. */
static uint64_t socket_cookie(int fd) {
    uint64_t cookie = 0;

    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

/* One client may have a whole /64 of IPv6. */
uint16_t socket_origin(int fd) {
    struct sockaddr_storage address = {0};
    unsigned hash = 0;
    Ip ip = {0};

    getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    ip_from_socket_address((struct sockaddr *)&address, &ip);
    for (size_t i = 0; i < (ip_is_v4(&ip) ? sizeof(ip.bytes) : sizeof(ip.bytes) / 2); i++)
        hash = hash * 257 + ip.bytes[i];
    return hash % STRANGER_ORIGINS;
}

static void remove_at(Strangers *strangers, size_t index) {
    strangers->by_origin[strangers->all[index].origin]--;
    strangers->count--;
    memmove(&strangers->all[index], &strangers->all[index + 1], (strangers->count - index) * sizeof(Stranger));
}

static void drop_at(Strangers *strangers, size_t index) {
    const Stranger *stranger = &strangers->all[index];

    if (socket_cookie(stranger->fd) == stranger->cookie)
        shutdown(stranger->fd, SHUT_RDWR);
    remove_at(strangers, index);
}

static size_t find_most_expendable(const Strangers *strangers) {
    size_t found = 0;

    for (size_t i = 1; i < strangers->count; i++)
        if (strangers->by_origin[strangers->all[i].origin] > strangers->by_origin[strangers->all[found].origin])
            found = i;
    return found;
}

void strangers_add(Strangers *strangers, int fd, size_t limit) {
    const Stranger newcomer = {
        .fd = fd,
        .origin = socket_origin(fd),
        .cookie = socket_cookie(fd),
        .since_usec = now_monotonic(),
    };

    *ARRAY_APPEND(strangers->all, strangers->count) = newcomer;
    strangers->by_origin[newcomer.origin]++;
    while (strangers->count > limit)
        drop_at(strangers, find_most_expendable(strangers));
}

void strangers_forget(Strangers *strangers, int fd) {
    for (size_t i = strangers->count; i-- > 0;)
        if (strangers->all[i].fd == fd) {
            remove_at(strangers, i);
            return;
        }
}

void strangers_drop_late(Strangers *strangers) {
    while (strangers->count > 0 && now_monotonic() - strangers->all[0].since_usec > STRANGER_PATIENCE_USEC)
        drop_at(strangers, 0);
}

void strangers_done(Strangers *strangers) {
    free(strangers->all);
    *strangers = (Strangers){0};
}
