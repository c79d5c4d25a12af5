#include "lib/base/zmq-socket.h"

#include "lib/base/log.h"

/* How many messages to take before other work gets a turn. */
#define BURST 64

static bool receive(ZmqSocket *socket) {
    _cleanup_(zmq_msg_close) zmq_msg_t frame;

    zmq_msg_init(&frame);
    if (zmq_msg_recv(&frame, socket->socket, ZMQ_DONTWAIT) < 0)
        return false;

    socket->on_message(zmq_msg_data(&frame), zmq_msg_size(&frame), socket->userdata);
    return true;
}

/* ZMQ_FD is edge-triggered, and any call on the socket may consume an edge. So ZMQ_EVENTS is read until it shows no
 * input. */
static void on_signalled(void *userdata) {
    ZmqSocket *socket = userdata;

    socket->is_looking = true;
    for (unsigned i = 0; socket->is_looking && i < BURST; i++) {
        int events = 0;

        zmq_getsockopt(socket->socket, ZMQ_EVENTS, &events, &(size_t){sizeof(events)});
        if (!TAKE_VALUE(socket->has_room, (events & ZMQ_POLLOUT) != 0) && socket->has_room && socket->on_room)
            socket->on_room(socket->userdata);
        socket->is_looking = (events & ZMQ_POLLIN) && receive(socket);
    }
    if (TAKE_VALUE(socket->is_looking, false))
        watch_trigger(&socket->recheck);
}

int zmq_socket_open(ZmqSocket *socket, sd_event *event, ZmqReceiver on_message, void *userdata, Error *error) {
    static void *context;
    int fd;

    if (!context)
        context = zmq_ctx_new();
    *socket = (ZmqSocket){.socket = zmq_socket(context, ZMQ_DEALER), .on_message = on_message, .userdata = userdata};
    if (!socket->socket || zmq_getsockopt(socket->socket, ZMQ_FD, &fd, &(size_t){sizeof(fd)}) < 0)
        return error_set(error, -EIO, "cannot open a ZeroMQ socket: %s", zmq_strerror(errno));

    zmq_socket_set_int(socket, ZMQ_LINGER, 0);
    watch_fd(&socket->signalled, event, fd, on_signalled, socket);
    watch_deferred(&socket->recheck, event, on_signalled, socket);
    watch_trigger(&socket->recheck);
    return 0;
}

void zmq_socket_set(ZmqSocket *socket, int option, const void *value, size_t size) {
    if (zmq_setsockopt(socket->socket, option, value, size) == 0)
        return;

    log_error("this libzmq refuses socket option %d: %s", option, zmq_strerror(errno));
    exit(EXIT_FAILURE);
}

void zmq_socket_set_int(ZmqSocket *socket, int option, int value) {
    zmq_socket_set(socket, option, &value, sizeof(value));
}

int zmq_socket_send(ZmqSocket *socket, const void *data, size_t size) {
    if (!socket->is_looking)
        watch_trigger(&socket->recheck);

    if (zmq_send(socket->socket, data, size, ZMQ_DONTWAIT) < 0) {
        socket->has_room = false;
        return -errno;
    }
    return 0;
}

void zmq_socket_close(ZmqSocket *socket) {
    watch_stop(&socket->signalled);
    watch_stop(&socket->recheck);
    if (socket->socket)
        zmq_close(TAKE_PTR(socket->socket));
}
