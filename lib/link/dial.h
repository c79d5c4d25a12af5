/* A node's end of a link, to the coordinator or to an edge. */
#pragma once

#include "lib/base/zmq-socket.h"
#include "lib/link/link.h"

typedef struct Dialling {
    const char *endpoint;
    const LinkKey *server, *secret;
    uint64_t message_size_max; /* of those that it takes */
} Dialling;

/* Nothing queues up in the socket while there is no connection. */
int link_dial(ZmqSocket *socket, const Dialling *dialling, Error *error);
