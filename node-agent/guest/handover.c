#include "node-agent/guest/handover.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/fd-passing.h"
#include "lib/base/file.h"
#include "proto/message.h"

/* The first byte says which descriptors come with it, in this order. */
enum {
    HAS_CONNECTION = 1 << 0,
    HAS_LISTENER = 1 << 1,
};

static const struct sockaddr_un addresses[] = {
    [HALF_OUTER] = {.sun_family = AF_UNIX, .sun_path = "\0refit-outer"},
    [HALF_INNER] = {.sun_family = AF_UNIX, .sun_path = "\0refit-inner"},
};

static socklen_t address_size(Half half) {
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(addresses[half].sun_path + 1));
}

int handover_listen(Half half, Error *error) {
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, (const struct sockaddr *)&addresses[half], address_size(half)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_set(error, -errno, "cannot listen for refit-init's other half: %m");
    return TAKE_FD(fd);
}

static int send_descriptors(int socket_fd, const Port *port) {
    uint8_t contents = 0;
    Fds fds = {0};

    if (port && port->fd >= 0) {
        fds.items[fds.count++] = port->fd;
        contents |= HAS_CONNECTION;
    }
    if (port && port->listen_fd >= 0) {
        fds.items[fds.count++] = port->listen_fd;
        contents |= HAS_LISTENER;
    }
    return send_with_fds(socket_fd, &contents, sizeof(contents), &fds);
}

int handover_send(Half receiver, Handover *message, Port *port, Error *error) {
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    _cleanup_buffer_ Buffer packed = {0};

    if (port) {
        port_flush(port);
        message->unread.data = (uint8_t *)port->channel.incoming.data;
        message->unread.len = port->channel.incoming.size;
    }
    packed = message_pack(message);

    if (fd < 0 || connect(fd, (const struct sockaddr *)&addresses[receiver], address_size(receiver)) < 0 ||
        send_descriptors(fd, port) < 0 || write_all(fd, packed.data, packed.size) < 0)
        return error_set(error, -errno, "cannot reach refit-init's other half: %m");

    if (port)
        port_close(port);
    return 0;
}

/* Any process of the sandbox can connect. One outside the receiver's namespace shows as 0. */
static bool is_from(int fd, pid_t sender) {
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 && peer.pid == sender;
}

Handover *handover_receive(int listen_fd, pid_t sender, Port *port) {
    _cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
    _cleanup_buffer_ Buffer packed = BUFFER(2 * GUEST_FRAME_SIZE_MAX);
    _cleanup_message_ Handover *message = NULL;
    _cleanup_(fds_done) Fds fds = {0};
    uint8_t contents;
    char chunk[4 * KIB];
    ssize_t n;

    if (fd < 0 || !is_from(fd, sender) || receive_with_fds(fd, &contents, sizeof(contents), &fds) < 0)
        return NULL;

    while ((n = read(fd, chunk, sizeof(chunk))) > 0)
        buffer_append(&packed, chunk, (size_t)n);
    message = message_unpack(&handover__descriptor, packed.data, packed.size);
    if (!message || !message->order)
        return NULL;

    if (fds.count > 0) {
        int connection_fd = contents & HAS_CONNECTION ? TAKE_FD(fds.items[0]) : -1;

        port_adopt(port, connection_fd, contents & HAS_LISTENER ? TAKE_FD(fds.items[fds.count - 1]) : -1);
        buffer_append(&port->channel.incoming, message->unread.data, message->unread.len);
    }
    return TAKE_PTR(message);
}
