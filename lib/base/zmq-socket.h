/* A ZeroMQ DEALER on the event loop. Each frame is a message. */
#pragma once

#include <zmq.h>

#include "lib/base/error.h"
#include "lib/base/loop.h"

typedef void (*ZmqReceiver)(const void *data, size_t size, void *userdata);

typedef struct ZmqSocket {
    void *socket;
    Watch signalled, recheck;
    bool is_looking; /* and will look again, after what it is passing on */
    ZmqReceiver on_message;
    void *userdata;

    /* Called each time that sending becomes possible, as it does with a new connection. It must not close
     * the socket. */
    Callback on_room;
    bool has_room;
} ZmqSocket;

/* `on_message` must not close the socket. */
int zmq_socket_open(ZmqSocket *socket, sd_event *event, ZmqReceiver on_message, void *userdata, Error *error);

/* Options are fixed in the code, so one that libzmq refuses means a libzmq without CURVE: that is fatal. */
void zmq_socket_set(ZmqSocket *socket, int option, const void *value, size_t size);
void zmq_socket_set_int(ZmqSocket *socket, int option, int value);

/* Never blocks. */
int zmq_socket_send(ZmqSocket *socket, const void *data, size_t size);

void zmq_socket_close(ZmqSocket *socket);
