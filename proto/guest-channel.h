/* Framing for the channel between the agent and refit-init.
 *
 * The channel is a serial port. When the agent restarts, bytes are lost, and half a frame from the old
 * connection runs into the new one. So a frame is delimited, not just counted: it is its length and its
 * message, with every zero byte stuffed away (COBS), between two zeros. A reader drops a frame whose length
 * is wrong and is in step again at the next zero. */
#pragma once

#include "proto/guest.pb-c.h"
#include "proto/message.h"

/* A host's clock that moves by more than this against the monotonic one has been set, and its guests follow. */
#define CLOCK_STEP_USEC (10 * USEC_PER_SEC)

/* How much unacknowledged data a task may have on each of its streams. */
#define TASK_WINDOW (128 * KIB)
#define TASK_SPEC_SIZE_MAX (128 * KIB)

/* A guest has separate room for each sort of task, so that idle connections never keep a command from starting. */
#define TASKS_MAX 64
#define TASK_FORWARDS_MAX 128
#define TASK_WATCHERS_MAX 64
#define TASK_ATTACHMENTS_MAX 192

/* Commands, and as many watches. */
#define SESSIONS_MAX 128

/* For what a task says of files. */
#define FOLDER_ENTRIES_MAX 10000
#define FOLDER_DEPTH_MAX 64
#define TASK_ANSWER_SIZE_MAX (6 * MIB)

/* Of the commands that have ended and left processes behind, this many keep their tokens. */
#define TASK_LEFTOVERS_MAX 64

/* A task that nobody has asked about for this long has lost its client. */
#define TASK_ABANDONED_USEC (10 * USEC_PER_MINUTE)

/* As timeout(1) has it. */
#define TASK_TIMED_OUT_STATUS 124
#define TASK_INTERRUPTED_TEXT "the sandbox stopped or rebooted before the command had finished"
#define TASK_CUT_OFF_TEXT "the command was still running at the deadline of the sandbox's drain, and was cut off"
#define TASK_TIMED_OUT_TEXT "the command ran out of time, and was killed"

static inline bool task_runs_command(const TaskSpec *spec) {
    return spec->kind <= TASK_SPEC__KIND__DETACH || spec->kind == TASK_SPEC__KIND__SESSION;
}

#define GUEST_FRAME_SIZE_MAX (272 * KIB)
#define GUEST_QUEUE_SIZE_MAX (MIB)

typedef struct GuestChannel {
    Buffer incoming;
    Buffer outgoing;
    bool overlong; /* dropping bytes up to the next zero */
} GuestChannel;

#define GUEST_CHANNEL_INIT \
    ((GuestChannel){.incoming = BUFFER(GUEST_FRAME_SIZE_MAX), .outgoing = BUFFER(GUEST_QUEUE_SIZE_MAX)})

/* -ENOBUFS, with nothing queued, when the peer is not reading. */
int guest_channel_queue(GuestChannel *channel, const void *message);

/* Writes what `fd` will take without blocking. */
int guest_channel_flush(GuestChannel *channel, int fd);

/* Calls `on_message` for each whole message that these bytes complete, and drops anything else. */
void guest_channel_feed(GuestChannel *channel, const void *data, size_t size,
                        const ProtobufCMessageDescriptor *descriptor,
                        void (*on_message)(const void *message, void *userdata), void *userdata);

void guest_channel_done(GuestChannel *channel);
