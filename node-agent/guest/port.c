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
int port_open(Port *port, int epoll_fd, Error *error) {
    *port = (Port){.fd = -1, .listen_fd = -1, .epoll_fd = epoll_fd};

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

void port_accept(Port *port) {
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
