/* A ZeroMQ socket on the event loop. */
#pragma once

#include <zmq.h>

#include "lib/base/error.h"
#include "lib/base/loop.h"

/* A message with more frames than this is dropped. */
#define ZMQ_FRAMES_MAX 8

typedef struct ZmqMessage {
    zmq_msg_t frames[ZMQ_FRAMES_MAX];
    size_t count;
} ZmqMessage;

typedef struct ZmqFrame {
    const void *data;
    size_t size;
} ZmqFrame;

typedef struct ZmqSocket {
    void *socket;
    Watch signalled, recheck;
    bool is_looking; /* and will look again, after what it is passing on */
    void (*on_message)(ZmqMessage *message, void *userdata);
    void *userdata;

    /* Called each time that sending becomes possible, as it does with a new connection. It must not close
     * the socket. */
    Callback on_room;
    bool has_room;
} ZmqSocket;

/* `on_message` must not close the socket. */
int zmq_socket_open(ZmqSocket *socket, sd_event *event, int type, void (*on_message)(ZmqMessage *, void *),
                    void *userdata, Error *error);

/* Options are fixed in the code, so one that libzmq refuses means a libzmq without CURVE: that is fatal. */
void zmq_socket_set(ZmqSocket *socket, int option, const void *value, size_t size);
void zmq_socket_set_int(ZmqSocket *socket, int option, int value);

/* Never blocks. */
int zmq_socket_send(ZmqSocket *socket, const ZmqFrame *frames, size_t count);

void zmq_socket_close(ZmqSocket *socket);
