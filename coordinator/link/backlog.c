#include "coordinator/link/backlog.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define RECOGNITION_BYTES (16 * KIB)
#define GROWTH_STEP (LINK_BACKLOG_MAX / 4)

/* What CURVE and ZMTP add to a frame, and the first's size above which they add 7 bytes more. */
#define FRAME_OVERHEAD 35
#define SHORT_FRAME_MAX 222

typedef struct Connection {
    uint64_t routing_id; /* its first bytes, which tell when the descriptor has a new connection */
    uint64_t cookie;     /* the kernel's name for that */
    uint64_t passed_bytes, given_bytes;
} Connection;

typedef struct Holdup {
    int fd;
    uint64_t cookie, bytes;
} Holdup;

static uint64_t cookie_of(int fd) {
    uint64_t cookie = 0;

    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

static uint64_t size_on_wire(size_t size) {
    return size + FRAME_OVERHEAD + (size > SHORT_FRAME_MAX ? 7 : 0);
}

int backlog_take(Backlog *backlog, ZmqMessage *message) {
    int fd = zmq_msg_get(&message->frames[message->count - 1], ZMQ_SRCFD);
    Connection *connection;
    uint64_t routing_id = 0;

    if (fd < 0)
        return fd;

    while (backlog->connection_count <= (size_t)fd)
        *ARRAY_APPEND(backlog->connections, backlog->connection_count) = (Connection){0};

    connection = &backlog->connections[fd];
    memcpy(&routing_id, zmq_msg_data(&message->frames[0]), MIN(zmq_msg_size(&message->frames[0]), sizeof(routing_id)));
    if (connection->routing_id != routing_id)
        *connection = (Connection){.routing_id = routing_id, .cookie = cookie_of(fd)};

    for (size_t i = 1; i < message->count; i++)
        connection->passed_bytes += size_on_wire(zmq_msg_size(&message->frames[i]));
    return fd;
}

/* A peer can come back with the same routing id and descriptor, so now and then the kernel is asked who it is. */
void backlog_give(Backlog *backlog, int fd, size_t size) {
    Connection *connection = fd >= 0 ? &backlog->connections[fd] : NULL;

    if (!connection)
        return;

    if (connection->given_bytes % RECOGNITION_BYTES + size_on_wire(size) >= RECOGNITION_BYTES &&
        connection->cookie != cookie_of(fd))
        *connection = (Connection){.routing_id = connection->routing_id, .cookie = cookie_of(fd)};
    connection->given_bytes += size_on_wire(size);
}

/* With no bytes if it is none of the link's connections. */
static Holdup examine(const Backlog *backlog, int fd) {
    Holdup holdup = {.fd = fd, .cookie = cookie_of(fd)};
    bool is_known = (size_t)fd < backlog->connection_count && backlog->connections[fd].cookie == holdup.cookie;
    Connection known = is_known ? backlog->connections[fd] : (Connection){0};
    struct sockaddr_in6 address = {0}; /* the port is in the same place for IPv4 */
    struct tcp_info info = {0};
    int unread = 0;

    if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0 ||
        ntohs(address.sin6_port) != backlog->port ||
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0 ||
        ioctl(fd, FIONREAD, &unread) < 0)
        return holdup;

    holdup.bytes = info.tcpi_bytes_received - MIN(info.tcpi_bytes_received, (uint64_t)unread + known.passed_bytes) +
                   known.given_bytes - MIN(known.given_bytes, info.tcpi_bytes_acked);
    return holdup;
}

/* The descriptor is libzmq's, which may have closed it since. */
static void cut_off(const Holdup *holdup, uint64_t limit) {
    _cleanup_close_ int copy = fcntl(holdup->fd, F_DUPFD_CLOEXEC, 0);

    if (copy >= 0 && cookie_of(copy) == holdup->cookie && shutdown(copy, SHUT_RDWR) == 0)
        log_warning("dropping a connection to the link: %s is held up on it, and the limit for all is %s",
                    FORMAT_SIZE(holdup->bytes), FORMAT_SIZE(limit));
}

static int compare_sizes(const void *a, const void *b) {
    return CMP(((const Holdup *)b)->bytes, ((const Holdup *)a)->bytes);
}

static void cut_off_worst(const Backlog *backlog, uint64_t limit) {
    _cleanup_strings_ Vector names = {0}, holdups = {0};
    uint64_t total = 0, fd;

    folder_list("/proc/self/fd", &names, NULL);
    VECTOR_FOREACH(const char, name, &names)
        if (parse_uint(name, &fd) >= 0) {
            Holdup holdup = examine(backlog, (int)fd);

            total += holdup.bytes;
            vector_push(&holdups, xmemdup(&holdup, sizeof(holdup)));
        }
    if (total <= limit)
        return;

    vector_sort(&holdups, compare_sizes);
    VECTOR_FOREACH(const Holdup, holdup, &holdups)
        if (total > limit - GROWTH_STEP) {
            cut_off(holdup, limit);
            total -= holdup->bytes;
        }
}

static uint64_t read_resident_bytes(void) {
    _cleanup_free_ char *text = NULL;
    const char *second = file_read_text("/proc/self/statm", KIB, &text, NULL) < 0 ? NULL : strchr(text, ' ');

    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}

void backlog_check(Backlog *backlog, uint64_t limit) {
    uint64_t resident = read_resident_bytes();

    if (resident >= backlog->resident_bytes + GROWTH_STEP)
        cut_off_worst(backlog, limit);
    else if (resident >= backlog->resident_bytes)
        return;
    backlog->resident_bytes = resident;
}
