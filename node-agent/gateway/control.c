#include "node-agent/gateway/control.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/program.h"
#include "proto/message.h"

static bool has_control_socket(void) {
    int type = 0;

    return getsockopt(GATEWAY_CONTROL_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 &&
           type == SOCK_SEQPACKET;
}

void control_start(int argc, const char *name, const char *purpose) {
    if (argc > 1 || !has_control_socket()) {
        fprintf(stderr, "%s " REFIT_VERSION " %s; refit-agent starts it.\n", name, purpose);
        exit(EXIT_USAGE);
    }

    program_start();
    log_as_daemon();

    /* It was run from a descriptor, whose number would otherwise be its name. */
    prctl(PR_SET_NAME, name);
}

bool control_handle_one(const ProtobufCMessageDescriptor *descriptor,
                        int (*handle)(const void *message, Fds *fds, Error *error)) {
    _cleanup_message_ ProtobufCMessage *message = NULL;
    _cleanup_(fds_done) Fds fds = {0};
    Error error;
    int r;

    r = gateway_receive(GATEWAY_CONTROL_FD, descriptor, &message, &fds);
    if (r == -EAGAIN)
        return false;
    if (r < 0)
        _exit(r == -ECONNRESET ? EXIT_SUCCESS : EXIT_FAILURE);

    if (handle(message, &fds, &error) < 0)
        _exit(program_finish(-EIO, &error));
    return true;
}
