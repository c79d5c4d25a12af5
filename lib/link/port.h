/* The port that nodes dial: the coordinator's, or an edge's.
 *
 * A connection holds memory only while part of a frame is on its way, so an idle one takes about 250 bytes. libzmq's
 * own ROUTER keeps up to 100 KiB for each peer, and can neither count its connections nor drop one. */
#pragma once

#include "lib/base/address.h"
#include "lib/base/loop.h"
#include "lib/base/map.h"
#include "lib/base/strangers.h"
#include "lib/link/zmtp.h"

/* Beside one for each node, since they may all connect at once. */
#define LINK_STRANGERS_MAX 256
#define LINK_CONNECTIONS_PER_NODE 4

/* What may be on its way in all connections together. Beyond that, the one that holds the most is dropped. */
#define LINK_BACKLOG_MAX (128 * MIB)
#define LINK_BACKLOG_PER_NODE (32 * KIB)

/* Names one connection, and none once that has ended. */
typedef struct ReturnPath {
    int fd;
    uint64_t serial;
} ReturnPath;

typedef struct PortMessage {
    const char *sender; /* the key that it has shown, in base64 */
    ReturnPath path;
    const uint8_t *data;
    size_t size;
} PortMessage;

typedef struct Port {
    ZmtpServer server;
    void (*on_message)(const PortMessage *message, void *userdata); /* with the server's userdata */
    const size_t *node_count;

    int listen_fd, epoll_fd;
    struct Connection **connections; /* by descriptor */
    size_t descriptor_count;
    Map peers; /* by key: its newest connection */
    Strangers strangers;
    uint64_t last_serial, held_bytes, ticks;
    Watch events, tick;
} Port;

/* The caller has filled in the first three fields, but for the server's keys. */
int port_open(Port *port, const Address *address, const LinkKey *secret, Error *error);

/* Until port_start(), this answers the handshakes that are waiting, and leaves messages unread. */
void port_greet(Port *port);
void port_start(Port *port, sd_event *event);

/* False if the connection has ended, or has no room. */
bool port_send(Port *port, ReturnPath path, const void *data, size_t size);

/* Ends every connection. */
void port_change_key(Port *port, const LinkKey *secret);
