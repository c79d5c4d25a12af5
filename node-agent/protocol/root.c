#include "node-agent/protocol/root.h"

#include <unistd.h>

#include "lib/base/log.h"

int root_call(int root_fd, const RootRequest *request, const Fds *fds, Id *ret_vm, Fds *ret_fds, Error *error) {
    _cleanup_(fds_done) Fds received = {0};
    RootReply reply;

    /* Without the root half nothing can be known about a VM, and a guess might put two on one disk. */
    if (send_with_fds(root_fd, request, sizeof(*request), fds) < 0 ||
        receive_with_fds(root_fd, &reply, sizeof(reply), &received) < 0) {
        log_error("the agent's root half has gone");
        _exit(EXIT_FAILURE);
    }
    if (reply.result < 0)
        return error_set(error, reply.result, "%s", reply.error.message);

    if (ret_vm)
        *ret_vm = reply.vm;
    if (ret_fds)
        *ret_fds = TAKE_STRUCT(received);
    return reply.result;
}
