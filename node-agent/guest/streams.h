/* A task's ends of its process's streams, each with a window of bytes that are on their way. */
#pragma once

#include "lib/base/buffer.h"
#include "proto/task.pb-c.h"

typedef struct Stream {
    int fd;
    Buffer window;
    uint64_t offset;    /* of the window's first byte */
    uint64_t remaining; /* of output, what may still be read: bounded once the process has exited */
    bool is_mid_line;   /* of input, after what has been written */
    bool ends;          /* of input, after the window */
} Stream;

typedef struct Streams {
    Stream in, out, err;
    bool terminal;
} Streams;

/* Makes pipes or a terminal, watched edge-triggered, and gives the process's ends. Free it on failure too. */
int streams_open(Streams *streams, bool terminal, int epoll_fd, int ret_fds[3]);

/* Takes a request's input, window size and acknowledgements. */
void streams_take_request(Streams *streams, const TaskRequest *request);

/* After the process exits, at most one more window is read: a child in the background may hold the streams open for
 * ever. */
void streams_note_exit(Streams *streams);

/* Moves what can be moved without blocking. */
void streams_pump(Streams *streams);

void streams_done(Streams *streams);
