#include "lib/base/fd-passing.h"

#include <sys/socket.h>

typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FDS_MAX * sizeof(int))];
} Control;

int send_with_fds(int socket_fd, const void *data, size_t size, const Fds *fds) {
    struct msghdr message = {.msg_iov = &(struct iovec){.iov_base = (void *)data, .iov_len = size}, .msg_iovlen = 1};
    Control control = {0};
    ssize_t n;

    if (fds && fds->count > 0) {
        size_t length = fds->count * sizeof(int);

        control.header =
            (struct cmsghdr){.cmsg_len = CMSG_LEN(length), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), fds->items, length);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(length);
    }

    do
        n = sendmsg(socket_fd, &message, MSG_NOSIGNAL);
    while (n < 0 && errno == EINTR);
    if (n < 0)
        return -errno;
    return (size_t)n == size ? 0 : -ENOBUFS;
}

ssize_t receive_packet(int socket_fd, void *data, size_t size, Fds *ret_fds) {
    _cleanup_(fds_done) Fds fds = {0};
    Control control = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){.iov_base = data, .iov_len = size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t n;

    do
        n = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC);
    while (n < 0 && errno == EINTR);
    if (n <= 0)
        return n < 0 ? -errno : -ECONNRESET;

    if (message.msg_controllen > 0 && control.header.cmsg_level == SOL_SOCKET &&
        control.header.cmsg_type == SCM_RIGHTS) {
        fds.count = MIN((control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int), FDS_MAX);
        memcpy(fds.items, control.bytes + CMSG_LEN(0), fds.count * sizeof(int));
    }
    if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
        return -EBADMSG;

    *ret_fds = TAKE_STRUCT(fds);
    return n;
}

int receive_with_fds(int socket_fd, void *data, size_t size, Fds *ret_fds) {
    _cleanup_(fds_done) Fds fds = {0};
    ssize_t n = receive_packet(socket_fd, data, size, &fds);

    if (n != (ssize_t)size)
        return n < 0 ? (int)n : -EBADMSG;

    *ret_fds = TAKE_STRUCT(fds);
    return 0;
}

void fds_done(Fds *fds) {
    while (fds->count > 0)
        closep(&fds->items[--fds->count]);
}
