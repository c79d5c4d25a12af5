/* Bounds what libzmq holds for the link's peers: read and not yet passed on, or not yet taken by them.
 *
 * libzmq limits a frame's size and a queue's length, but neither the frames in a message, a queue's bytes nor a key's
 * connections, and it has no call that drops a peer. So each time that the process has grown, this asks the kernel how
 * much each connection has carried, compares that with what has passed here, and shuts down those with the most left.
 */
#pragma once

#include "lib/base/zmq-socket.h"

#define LINK_BACKLOG_MAX (128 * MIB)
#define LINK_BACKLOG_PER_NODE (32 * KIB)

typedef struct Backlog {
    uint16_t port;
    struct Connection *connections; /* by descriptor */
    size_t connection_count;
    uint64_t resident_bytes; /* the least since it last looked */
} Backlog;

/* For each message that is passed on. The first frame is its routing id. Gives the connection, for backlog_give(). */
int backlog_take(Backlog *backlog, ZmqMessage *message);

/* For each message that libzmq has taken to send. */
void backlog_give(Backlog *backlog, int fd, size_t size);

/* A few times a second. */
void backlog_check(Backlog *backlog, uint64_t limit);
