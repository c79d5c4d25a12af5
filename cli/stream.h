/* A request for a task that outlasts whoever carries it. It goes through an edge if there is one, and else through the
 * coordinator. If its connection breaks, it goes on through another, from the byte that it had reached. */
#pragma once

#include <pthread.h>

#include "lib/base/id.h"
#include "lib/base/loop.h"
#include "lib/client/api-client.h"

/* More than a kernel's buffers at both ends of a connection hold. */
#define STREAM_REPLAY_SIZE (16 * MIB)

typedef struct Carrier {
    char *url;
    Pin pin;
    char *referral; /* NULL for the coordinator */
} Carrier;

typedef struct Stream {
    /* Set by the caller. */
    ApiClient api;
    const char *sandbox;
    int input_fd;      /* -1 for none */
    Callback on_break; /* may be NULL; after it, nothing more is read from the input until the next call */
    void *userdata;

    /* The caller counts the output that it has taken, and says when it needs no more. */
    uint64_t output_offsets[2];
    bool has_ended;
    atomic_bool is_cancelled;

    Id task;
    pthread_mutex_t mutex; /* for the carrier */
    Carrier carrier;
    atomic_bool is_broken; /* this connection is given up */

    char *replay; /* a ring of the last input */
    uint64_t input_size, input_offset;
    bool has_input_ended;
} Stream;

/* Makes the call, and again as often as it takes. */
int stream_run(Stream *stream, HttpCall call, Error *error);

/* Another request about the task, to whoever carries it now. Any thread may make one. `call.url` is a path. */
int stream_follow_up(Stream *stream, HttpCall call, Error *error);

/* For HttpCall's `on_upload`, with the stream as its userdata. */
ssize_t stream_read_input(void *target, size_t room, void *stream);

void stream_cancel(Stream *stream);
void stream_done(Stream *stream);
