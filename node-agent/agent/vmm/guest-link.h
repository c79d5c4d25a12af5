/* The agent's end of the channel to one guest. The guest is hostile, so it may send only one reply for each request,
 * and only so many other bytes in a tick. */
#pragma once

#include "lib/base/loop.h"
#include "lib/base/schema.h"
#include "node-agent/protocol/decoy.h"
#include "proto/guest-channel.h"

/* What a guest may send in one tick beyond what it was asked for. */
#define UNASKED_BYTES_MAX (2 * GUEST_QUEUE_SIZE_MAX)

/* An idle guest is asked for its status this often, and any guest gets this long to answer. */
#define GUEST_PROBE_TICKS 5
#define GUEST_ANSWER_TICKS 4

typedef struct GuestWishes {
    GuestOrder__Goal goal;
    uint64_t checkpoint;
    usec_t idle_usec;
    const Id *sandbox;
    const char *hostname;
    const char *workload; /* must outlive the link */
} GuestWishes;

typedef struct GuestLink {
    sd_event *event;
    int fd;
    Watch watch;
    GuestChannel channel;
    uint64_t connection;
    unsigned replies_owed;
    size_t unasked_bytes; /* since the last tick */

    GuestOrder__Goal goal;
    uint64_t checkpoint;
    usec_t idle_usec;
    bool expects_checkpoint;
    bool order_unanswered, order_unsent;
    char hostname[NAME_LENGTH_MAX + 1];
    char decoy[DECOY_FILE_SIZE];
    const char *workload;
    Credentials *credentials;
    uint64_t epoch;
    int64_t clock_offset_usec; /* the real clock less the monotonic one, at the last order; 0 to send the time again */

    bool owes_answer;
    unsigned silent_ticks; /* since its last answer, or since it came to owe one */

    /* What the guest last said, once `answered`. */
    bool answered;
    GuestStatus__Phase phase;
    Health health;
    bool is_busy, was_busy; /* the second lasts until its reader clears it */
    bool can_save, is_idle;
    uint64_t told_checkpoint, oom_kills;
    char error[320];

    Callback on_change;
    void (*on_task_reply)(const TaskReply *reply, void *userdata);
    void (*on_tasks_ended)(char *const *tasks, size_t count, void *userdata);
    void *userdata;
} GuestLink;

/* Takes `fd`. The callbacks and their userdata are set by the caller beforehand. */
void guest_link_open(GuestLink *link, sd_event *event, int fd);

void guest_link_order(GuestLink *link, const GuestWishes *wishes);
void guest_link_expect_checkpoint(GuestLink *link);

/* It reaches the guest before any task that is sent later. */
void guest_link_set_epoch(GuestLink *link, uint64_t epoch);

/* Takes them. They reach the guest before any task that is sent later. */
void guest_link_give_credentials(GuestLink *link, Credentials *credentials);
void guest_link_send_task(GuestLink *link, const TaskRequest *request);

/* Whether a guest that should be at work has left an order or a new task unanswered for too long. */
bool guest_link_is_silent(const GuestLink *link);

/* Repeats the order while the guest has not answered, when the clock was set, and to see that the guest is there. Call
 * it about once a second. */
void guest_link_tick(GuestLink *link);

void guest_link_close(GuestLink *link);
