#include "node-agent/agent/vmm/guest-link.h"

#include <sodium.h>
#include <unistd.h>

#include "lib/base/text.h"

static void flush(GuestLink *link) {
    if (!link->watch.source)
        return;

    guest_channel_flush(&link->channel, link->fd);
    watch_set_writable(&link->watch, link->channel.outgoing.size > 0);
}

static void expect_answer(GuestLink *link) {
    if (!TAKE_VALUE(link->owes_answer, true))
        link->silent_ticks = 0;
}

static void note_answer(GuestLink *link) {
    link->owes_answer = false;
    link->silent_ticks = 0;
}

static void send_order_with(GuestLink *link, Credentials *credentials) {
    GuestOrder order = GUEST_ORDER__INIT;
    ToGuest message = TO_GUEST__INIT;
    uint8_t entropy[32];

    randombytes_buf(entropy, sizeof(entropy));
    order.entropy = (ProtobufCBinaryData){.len = sizeof(entropy), .data = entropy};
    order.workload = (char *)(text_or(link->workload, ""));
    order.connection = link->connection;
    order.goal = link->goal;
    order.hostname = link->hostname;
    order.decoy = link->decoy;
    order.epoch = link->epoch;
    order.checkpoint = link->checkpoint;
    order.expects_checkpoint = link->expects_checkpoint;
    order.idle_usec = link->idle_usec;
    order.credentials = link->goal == GUEST_ORDER__GOAL__WAIT ? NULL : credentials;
    order.time_usec = now_realtime();
    message.order = &order;

    link->clock_offset_usec = (int64_t)(order.time_usec - now_monotonic());
    expect_answer(link);
    link->order_unanswered = true;
    link->order_unsent = guest_channel_queue(&link->channel, &message) < 0;
    flush(link);
}

static void send_order(GuestLink *link) {
    send_order_with(link, link->credentials);
}

static void take_status(GuestLink *link, const GuestStatus *status) {
    bool changed = !link->answered || link->phase != status->phase || link->told_checkpoint != status->checkpoint;

    note_answer(link);
    link->answered = true;
    link->order_unanswered = link->order_unsent;
    link->phase = status->phase;
    link->told_checkpoint = status->checkpoint;
    link->can_save = status->can_save;
    link->is_idle = status->is_idle;

    /* While it saves its processes, the half of refit-init that answers knows nothing of them. */
    if (link->goal != GUEST_ORDER__GOAL__SAVE) {
        link->health = (unsigned)status->health <= HEALTH__UNHEALTHY ? status->health : HEALTH__UNHEALTHY;
        link->oom_kills = MAX(link->oom_kills, MIN(status->oom_kills, UINT32_MAX));
    }
    link->is_busy = status->busy;
    link->was_busy |= status->busy;
    STRING_COPY(link->error, status->error);
    text_disarm(link->error);

    if (status->n_ended_tasks > 0)
        link->on_tasks_ended(status->ended_tasks, status->n_ended_tasks, link->userdata);
    if (changed)
        link->on_change(link->userdata);
}

static void on_message(const void *received, void *userdata) {
    const FromGuest *message = received;
    GuestLink *link = userdata;

    if (message->status && message->status->connection == link->connection)
        take_status(link, message->status);

    if (message->task && link->answered && link->replies_owed > 0) {
        note_answer(link);
        link->replies_owed--;
        link->unasked_bytes -= MIN(link->unasked_bytes, GUEST_FRAME_SIZE_MAX);
        link->on_task_reply(message->task, link->userdata);
    }
}

static void on_ready(void *userdata) {
    GuestLink *link = userdata;
    char chunk[64 * KIB];
    ssize_t n = read(link->fd, chunk, sizeof(chunk));

    if (n == 0 || (n < 0 && errno != EAGAIN)) {
        watch_stop(&link->watch);
        closep(&link->fd);
        return;
    }

    if (n > 0) {
        /* A short read counts as a long one, so that many small writes cost a guest as much as a few large. */
        link->unasked_bytes += MAX((size_t)n, 4 * KIB);
        guest_channel_feed(&link->channel, chunk, (size_t)n, &from_guest__descriptor, on_message, link);
    }

    flush(link);
    if (link->unasked_bytes > UNASKED_BYTES_MAX)
        watch_stop(&link->watch);
}

void guest_link_open(GuestLink *link, sd_event *event, int fd) {
    link->event = event;
    link->fd = fd;
    link->channel = GUEST_CHANNEL_INIT;
    randombytes_buf(&link->connection, sizeof(link->connection));

    link->order_unanswered = true;
    guest_link_tick(link);
}

void guest_link_order(GuestLink *link, const GuestWishes *wishes) {
    if (link->goal == wishes->goal && link->checkpoint == wishes->checkpoint && link->idle_usec == wishes->idle_usec)
        return;

    link->goal = wishes->goal;
    link->checkpoint = wishes->checkpoint;
    link->idle_usec = wishes->idle_usec;
    link->workload = wishes->workload;
    STRING_COPY(link->hostname, wishes->hostname);
    decoy_format_file(link->decoy, wishes->sandbox);
    send_order(link);
}

void guest_link_expect_checkpoint(GuestLink *link) {
    if (link->answered && !TAKE_VALUE(link->expects_checkpoint, true))
        send_order(link);
}

void guest_link_set_epoch(GuestLink *link, uint64_t epoch) {
    if (TAKE_VALUE(link->epoch, epoch) != epoch && link->goal != GUEST_ORDER__GOAL__WAIT)
        send_order(link);
}

void guest_link_give_credentials(GuestLink *link, Credentials *credentials) {
    message_free(TAKE_VALUE(link->credentials, credentials));
    if (link->goal != GUEST_ORDER__GOAL__WAIT)
        send_order(link);
}

/* A start may be dropped here, because the coordinator repeats it until it gets a reply. */
void guest_link_send_task(GuestLink *link, const TaskRequest *request) {
    ToGuest message = TO_GUEST__INIT;

    if (request->start && (link->order_unsent || link->goal == GUEST_ORDER__GOAL__WAIT))
        return;

    if (request->start)
        expect_answer(link);

    message.task = (TaskRequest *)request;
    if (guest_channel_queue(&link->channel, &message) >= 0 && !request->release)
        link->replies_owed = MIN(link->replies_owed + 1, 2 * (TASKS_MAX + TASK_FORWARDS_MAX + TASK_WATCHERS_MAX));
    flush(link);
}

/* A guest that mounts or unmounts its disk answers when it is done, and has a deadline for that. */
static bool should_be_at_work(const GuestLink *link) {
    bool is_mounting = link->answered && (link->phase == GUEST_STATUS__PHASE__WAITING ||
                                          link->phase == GUEST_STATUS__PHASE__NOT_RESTORED);

    return (link->goal == GUEST_ORDER__GOAL__RUN || link->goal == GUEST_ORDER__GOAL__DRAIN) && !is_mounting;
}

bool guest_link_is_silent(const GuestLink *link) {
    return should_be_at_work(link) && link->owes_answer && link->silent_ticks >= GUEST_ANSWER_TICKS;
}

void guest_link_tick(GuestLink *link) {
    bool clock_was_set = llabs((int64_t)(now_realtime() - now_monotonic()) - link->clock_offset_usec) > CLOCK_STEP_USEC;
    bool probe_is_due = should_be_at_work(link) && !link->owes_answer && link->silent_ticks >= GUEST_PROBE_TICKS;

    link->unasked_bytes = 0;
    if (probe_is_due)
        expect_answer(link);
    link->silent_ticks++;
    if (link->fd < 0)
        return;

    if (!link->watch.source)
        watch_fd(&link->watch, link->event, link->fd, on_ready, link);

    /* A probe leaves the credentials out, or the guest would write them to their files again each time. */
    if ((link->order_unanswered || clock_was_set) && link->channel.outgoing.size == 0)
        send_order(link);
    else if (probe_is_due && link->channel.outgoing.size == 0)
        send_order_with(link, NULL);
    flush(link);
}

void guest_link_close(GuestLink *link) {
    watch_stop(&link->watch);
    closep(&link->fd);
    guest_channel_done(&link->channel);
    message_free(TAKE_PTR(link->credentials));
}
