#include "node-agent/gateway/handoff.h"

#include <sys/socket.h>

#include "lib/base/fd-passing.h"

static int handoff_fd = -1;

void handoff_start(int fd) {
    handoff_fd = fd;
}

int handoff_send(const Handoff *handoff, int lent_fd) {
    _cleanup_close_ int ours = -1, theirs = -1;
    int ends[2], r;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    ours = ends[0];
    theirs = ends[1];
    r = send_with_fds(handoff_fd, handoff, sizeof(*handoff),
                      &(Fds){.items = {theirs, lent_fd}, .count = lent_fd < 0 ? 1 : 2});
    if (r < 0)
        return r;

    return TAKE_FD(ours);
}
