/* A task's ends of its process's streams, each with a window of bytes that are on their way. */
#pragma once

#include "lib/base/buffer.h"
#include "node-agent/guest/history.h"
#include "proto/task.pb-c.h"

typedef struct Stream {
    int fd;
    Buffer window;
    uint64_t offset;     /* of the window's first byte */
    uint64_t remaining;  /* of output, what may still be read: bounded once the process has exited */
    bool is_mid_line;    /* of input, after what has been written */
    bool has_complained; /* of output: it spoke of something that only the containers profile has */
    bool ends;           /* of input, after the window */

    /* Of output. */
    uint64_t asked_offset;
    bool remembers;
    History history;
} Stream;

typedef struct Streams {
    Stream in, out, err;
    bool terminal;
} Streams;

/* With no process behind them. With `remembers`, output that has been acknowledged can be asked for again. */
Streams streams_make(bool remembers);

/* Makes pipes or a terminal, watched edge-triggered, and gives the process's ends. Free it on failure too. */
int streams_open(Streams *streams, bool terminal, int epoll_fd, int ret_fds[3]);

/* Takes a request's input, window size and acknowledgements. */
void streams_take_request(Streams *streams, const TaskRequest *request);

/* Does nothing without a terminal, or for 0 rows. */
void streams_resize(Streams *streams, uint32_t rows, uint32_t columns);

/* Drops bytes that have been passed on from the front of the window. */
void stream_consume(Stream *stream, size_t size);

/* The output that was asked for, or else the oldest that there is. False if more of it is at hand. */
bool stream_peek(const Stream *stream, uint64_t *ret_offset, ProtobufCBinaryData *ret_data);

/* After the process exits, at most one more window is read: a child in the background may hold the streams open for
 * ever. */
void streams_note_exit(Streams *streams);

/* Moves what can be moved without blocking. */
void streams_pump(Streams *streams);

void streams_done(Streams *streams);
