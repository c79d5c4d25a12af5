#include "lib/link/dial.h"

#define HANDSHAKE_MSEC 30000

int link_dial(ZmqSocket *socket, const Dialling *dialling, Error *error) {
    LinkKey public = link_key_public(dialling->secret);

    zmq_socket_set(socket, ZMQ_MAXMSGSIZE, &(int64_t){(int64_t)dialling->message_size_max}, sizeof(int64_t));
    zmq_socket_set_int(socket, ZMQ_SNDHWM, LINK_QUEUE_MESSAGES);
    zmq_socket_set_int(socket, ZMQ_RCVHWM, LINK_QUEUE_MESSAGES);

    zmq_socket_set(socket, ZMQ_CURVE_SERVERKEY, dialling->server, sizeof(LinkKey));
    zmq_socket_set(socket, ZMQ_CURVE_PUBLICKEY, &public, sizeof(LinkKey));
    zmq_socket_set(socket, ZMQ_CURVE_SECRETKEY, dialling->secret, sizeof(LinkKey));
    zmq_socket_set_int(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MSEC);

    zmq_socket_set_int(socket, ZMQ_TCP_KEEPALIVE, 1);
    zmq_socket_set_int(socket, ZMQ_IPV6, strchr(dialling->endpoint, '[') != NULL);
    zmq_socket_set_int(socket, ZMQ_RECONNECT_IVL, LINK_RECONNECT_MSEC);
    zmq_socket_set_int(socket, ZMQ_RECONNECT_IVL_MAX, LINK_RECONNECT_MSEC_MAX);
    zmq_socket_set_int(socket, ZMQ_IMMEDIATE, 1);

    if (zmq_connect(socket->socket, dialling->endpoint) < 0)
        return error_set(error, -EIO, "cannot connect to %s: %s", dialling->endpoint, zmq_strerror(errno));
    return 0;
}
