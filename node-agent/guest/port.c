#include "node-agent/guest/port.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "lib/base/clock.h"
#include "lib/machine/boot.h"

#define DEVICE_TIMEOUT_USEC (20 * USEC_PER_SEC)

static int watch(const Port *port, int fd) {
    return epoll_ctl(port->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLOUT | EPOLLET});
}

Port port_make(int epoll_fd) {
    return (Port){.fd = -1, .listen_fd = -1, .epoll_fd = epoll_fd, .channel = GUEST_CHANNEL_INIT};
}

static int open_first(const char *pattern, int flags) {
    _cleanup_(globfree) glob_t paths = {0};

    return glob(pattern, 0, NULL, &paths) == 0 ? open(paths.gl_pathv[0], flags | O_CLOEXEC) : -1;
}

static int listen_on_vsock(Port *port, Error *error) {
    struct sockaddr_vm address = {.svm_family = AF_VSOCK, .svm_port = CHANNEL_VSOCK_PORT, .svm_cid = VMADDR_CID_ANY};

    port->listen_fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (port->listen_fd < 0 || bind(port->listen_fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(port->listen_fd, 4) < 0 || watch(port, port->listen_fd) < 0)
        return error_set(error, -errno, "cannot listen on vsock: %m");
    return 0;
}

/* The serial port's device appears a moment after init starts. */
int port_open(Port *port, Error *error) {
    for (usec_t start = now_monotonic(); now_monotonic() - start < DEVICE_TIMEOUT_USEC; sleep_usec(USEC_PER_MSEC)) {
        _cleanup_close_ int vsock = -1;

        port->fd = open_first("/dev/vport*p1", O_RDWR | O_NONBLOCK);
        if (port->fd >= 0)
            return watch(port, port->fd) < 0 ? error_set(error, -errno, "cannot watch the channel: %m") : 0;

        vsock = open_first("/sys/bus/virtio/drivers/vmw_vsock_virtio_transport/virtio*", O_PATH);
        if (vsock >= 0)
            return listen_on_vsock(port, error);
    }
    return error_set(error, -ENODEV, "no channel; the kernel needs CONFIG_VIRTIO_CONSOLE and CONFIG_VIRTIO_VSOCKETS");
}

/* A new connection takes the place of the last. */
static void accept_agent(Port *port) {
    struct sockaddr_vm peer = {0};

    while (port->listen_fd >= 0) {
        _cleanup_close_ int fd = accept4(port->listen_fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)},
                                         SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0)
            return;
        if (peer.svm_cid == VMADDR_CID_HOST && watch(port, fd) == 0) {
            closep(&port->fd);
            port->fd = TAKE_FD(fd);
        }
    }
}

void port_adopt(Port *port, int fd, int listen_fd) {
    port->fd = fd;
    port->listen_fd = listen_fd;
    watch(port, fd);
    watch(port, listen_fd);
}

/* The other half has them open too, so closing alone would not end the watch. */
void port_close(Port *port) {
    epoll_ctl(port->epoll_fd, EPOLL_CTL_DEL, port->fd, NULL);
    epoll_ctl(port->epoll_fd, EPOLL_CTL_DEL, port->listen_fd, NULL);
    closep(&port->fd);
    closep(&port->listen_fd);
    guest_channel_done(&port->channel);
}

void port_receive(Port *port, void (*on_message)(const void *message, void *userdata), void *userdata) {
    static char chunk[TASK_WINDOW];
    ssize_t n;

    accept_agent(port);
    while ((n = read(port->fd, chunk, sizeof(chunk))) > 0)
        guest_channel_feed(&port->channel, chunk, (size_t)n, &to_guest__descriptor, on_message, userdata);
}

/* What was queued for an earlier connection would only be ignored. */
void port_note_order(Port *port, const GuestOrder *order) {
    if (TAKE_VALUE(port->connection, order->connection) != order->connection)
        buffer_done(&port->channel.outgoing);
}

void port_queue_status(Port *port, GuestStatus *status) {
    FromGuest message = FROM_GUEST__INIT;

    status->connection = port->connection;
    message.status = status;
    guest_channel_queue(&port->channel, &message);
}

void port_flush(Port *port) {
    guest_channel_flush(&port->channel, port->fd);
}
