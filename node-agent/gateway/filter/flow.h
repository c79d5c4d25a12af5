/* One direction of a connection, moved by splice() so that its bytes never enter the gateway's memory.
 * It has a pipe only while bytes are on their way, so an idle connection costs two sockets and no more. */
#pragma once

#include "node-agent/gateway/filter/bucket.h"
#include "node-agent/gateway/poller.h"

typedef struct Side {
    Handler handler;
    int fd;
    bool may_read, may_write; /* as far as is known */
    bool has_hung_up, has_sent_urgent;
    bool is_read_out; /* all that it sent has been passed on */
} Side;

typedef struct Flow {
    Side *from, *to;
    Bucket *bucket;

    struct Pipe *pipe;
    size_t in_pipe;
    uint64_t cleared; /* how much more may be read: UINT64_MAX where nothing is inspected */
    uint64_t moved;
} Flow;

void side_note_events(Side *side, uint32_t events);

/* Moves a share, and asks for another turn of `from` if there may be more. An end is passed on as a half-close.
 * Negative if either side has broken. */
int flow_pump(Flow *flow);

void flow_done(Flow *flow);

/* The size of what has come so far, which stays in the kernel. So a head in many pieces needs no buffer here. */
int side_peek(const Side *side, char *target, size_t room);

/* For what a reader made of that. -EAGAIN waits for more, or becomes -EBADMSG if no more can come. */
int side_settle_wait(Side *side, int r);
