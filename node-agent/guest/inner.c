/* It runs commands for as long as it has the port, and gives that back when it is told to SAVE or to STOP. All that it
 * knows of its tasks is in its memory, so they go on wherever it is restored. */

#include "node-agent/guest/inner.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "node-agent/guest/activity.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/container.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/handover.h"
#include "node-agent/guest/identity.h"
#include "node-agent/guest/jobs.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/supervisor.h"
#include "node-agent/guest/tasks.h"
#include "node-agent/guest/workload.h"
#include "proto/message.h"

typedef struct Inner {
    Port *port;
    int signal_fd;
    Tasks tasks;
    GuestStatus status; /* as it was last sent */

    GuestOrder *leaving_order; /* one that only the outer half can carry out; else NULL */
    bool has_started, is_draining, has_warned_outer;
    usec_t idle_usec;

    uint64_t failed_checkpoint;
    Error failure;
} Inner;

static bool is_busy(const Inner *inner) {
    return tasks_hold_drain(&inner->tasks) || jobs_hold_drain();
}

static void send_status(Inner *inner) {
    GuestStatus *status = &inner->status;

    status->busy = is_busy(inner);
    status->health = workload_health();
    status->is_idle = activity_is_idle(inner->idle_usec);
    status->oom_kills = activity_oom_kills();
    credentials_report(status);
    port_queue_status(inner->port, status);
}

static bool has_news(const Inner *inner) {
    const GuestStatus *status = &inner->status;

    return credentials_need_report() || status->health != workload_health() || status->busy != is_busy(inner) ||
           status->is_idle != activity_is_idle(inner->idle_usec) || status->oom_kills != activity_oom_kills();
}

/* Once it has said that it is drained, it may be stopped at any moment, so it starts nothing more. */
static void set_phase(Inner *inner, GuestStatus__Phase phase) {
    if (phase == GUEST_STATUS__PHASE__DRAINING && !is_busy(inner))
        phase = GUEST_STATUS__PHASE__DRAINED;
    inner->status.phase = phase;
    inner->tasks.accepting = phase != GUEST_STATUS__PHASE__DRAINED;
}

static void warn_outer(void) {
    GuestOrder order = GUEST_ORDER__INIT;
    Handover handover = HANDOVER__INIT;

    order.expects_checkpoint = true;
    handover.order = &order;
    handover_send(HALF_OUTER, &handover, NULL, NULL);
}

static void follow_goal(Inner *inner, const GuestOrder *order) {
    bool is_save = order->goal == GUEST_ORDER__GOAL__SAVE && inner->status.can_save;
    bool has_failed = is_save && order->checkpoint == inner->failed_checkpoint;

    message_free(TAKE_PTR(inner->leaving_order));
    if (order->goal == GUEST_ORDER__GOAL__STOP || (is_save && !has_failed)) {
        inner->leaving_order = message_clone(order);
        return;
    }

    if (!TAKE_VALUE(inner->is_draining, order->goal == GUEST_ORDER__GOAL__DRAIN) && inner->is_draining)
        workload_prepare_to_stop();

    inner->status.checkpoint = inner->failed_checkpoint;
    inner->status.error = inner->failure.message;
    if (has_failed)
        set_phase(inner, GUEST_STATUS__PHASE__NOT_SAVED);
    else
        set_phase(inner, inner->is_draining ? GUEST_STATUS__PHASE__DRAINING : GUEST_STATUS__PHASE__RUNNING);
    send_status(inner);
}

static void take_order(Inner *inner, const GuestOrder *order) {
    port_note_order(inner->port, order);
    credentials_take(order->credentials);
    machine_follow_clock(order);
    tasks_follow_epoch(&inner->tasks, order->epoch);
    inner->idle_usec = order->idle_usec;

    /* An order with no credentials is the agent's probe, which comes every few seconds. */
    if (!order->credentials)
        activity_count_oom_kills();
    if (order->expects_checkpoint && inner->status.can_save && !TAKE_VALUE(inner->has_warned_outer, true))
        warn_outer();
    follow_goal(inner, order);
}

static void on_message(const void *received, void *userdata) {
    const ToGuest *message = received;
    Inner *inner = userdata;

    if (message->order)
        take_order(inner, message->order);
    if (message->task)
        tasks_take_request(&inner->tasks, message->task, &inner->port->channel);
}

static void take_signals(Inner *inner) {
    struct signalfd_siginfo signal;
    int wait_status;
    bool has_signals = false;

    for (; read(inner->signal_fd, &signal, sizeof(signal)) > 0; has_signals = true)
        if ((int)signal.ssi_signo == SUPERVISOR_NOTICE) {
            tasks_note_end(&inner->tasks, (pid_t)signal.ssi_pid, (uint32_t)signal.ssi_int, true);
            jobs_note_end((pid_t)signal.ssi_pid, (uint32_t)signal.ssi_int, true);
        }

    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        tasks_note_end(&inner->tasks, pid, command_exit_status(wait_status), false);
        jobs_note_end(pid, command_exit_status(wait_status), false);
    }
    if (has_signals)
        jobs_look_for_leftovers();
}

/* Gives the time at which the next step is due. */
static usec_t step(Inner *inner) {
    usec_t now, probe, jobs, tasks, sample;
    bool was_draining = inner->status.phase == GUEST_STATUS__PHASE__DRAINING;

    /* A task's tokens are reported ended before the task is. */
    take_signals(inner);
    port_receive(inner->port, on_message, inner);
    if (credentials_need_report())
        send_status(inner);

    now = now_monotonic();
    sample = activity_sample(inner->idle_usec, inner->tasks.all.count > 0, now);
    probe = workload_probe(now);
    jobs = jobs_enforce_deadlines(now);
    tasks = tasks_pump(&inner->tasks, &inner->port->channel, now);

    set_phase(inner, inner->status.phase);
    if (has_news(inner) || (was_draining && inner->status.phase == GUEST_STATUS__PHASE__DRAINED))
        send_status(inner);
    port_flush(inner->port);
    return MIN(MIN(probe, jobs), MIN(tasks, sample));
}

/* In a copy that `refit sandbox fork` made, the clients of the tasks are the original's. */
static void arrive(Inner *inner, const GuestOrder *order) {
    bool is_copy = identity_take(order) && inner->has_started;

    machine_note_clock(order);
    activity_restart();
    inner->has_warned_outer = false;
    if (is_copy)
        tasks_detach_all(&inner->tasks);

    credentials_take(order->credentials);
    workload_probe_afresh();
    if (!TAKE_VALUE(inner->has_started, true))
        workload_start(order->workload);
    else if (is_copy)
        credentials_end_all_but(task_id_has_processes);
}

/* Returns with a `leaving_order`. */
static void serve(Inner *inner, const GuestOrder *order) {
    struct epoll_event events[16];

    arrive(inner, order);
    take_order(inner, order);

    for (;;) {
        usec_t next = step(inner), now = now_monotonic();
        usec_t sleep = MIN(next - MIN(next, now), USEC_PER_HOUR);

        if (inner->leaving_order)
            break;
        epoll_wait(inner->port->epoll_fd, events, ELEMENTSOF(events), (int)(sleep / USEC_PER_MSEC) + 1);
    }

    if (inner->leaving_order->goal != GUEST_ORDER__GOAL__STOP)
        return;
    if (inner->status.phase == GUEST_STATUS__PHASE__DRAINING)
        jobs_note_cut_off();
    machine_end_processes();
}

static Inner inner_make(Port *port) {
    Inner inner = {.port = port, .status = GUEST_STATUS__INIT, .tasks.epoll_fd = port->epoll_fd};
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SUPERVISOR_NOTICE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    inner.signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    epoll_ctl(port->epoll_fd, EPOLL_CTL_ADD, inner.signal_fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET});

    command_read_image_settings();
    return inner;
}

void inner_serve_until_stop(Port *port, const GuestOrder *order) {
    Inner inner = inner_make(port);

    serve(&inner, order);
    message_free(inner.leaving_order);
    closep(&inner.signal_fd);
}

/* This is where it waits to be saved, and where it finds itself restored. */
static Handover *await_port(Port *port) {
    Handover *handover = NULL;

    while (!handover) {
        poll(&(struct pollfd){.fd = INNER_HANDOVER_FD, .events = POLLIN}, 1, -1);
        handover = handover_receive(INNER_HANDOVER_FD, 0, port);
    }
    return handover;
}

int inner_main(void) {
    Port port = port_make(epoll_create1(EPOLL_CLOEXEC));
    Inner inner = inner_make(&port);

    for (;;) {
        _cleanup_message_ Handover *received = await_port(&port);
        Handover sent = HANDOVER__INIT;

        inner.status.can_save = received->can_save;
        inner.failed_checkpoint = isempty(received->not_saved) ? 0 : received->order->checkpoint;
        STRING_COPY(inner.failure.message, received->not_saved);
        serve(&inner, received->order);

        sent.order = inner.leaving_order;
        if (handover_send(HALF_OUTER, &sent, &port, NULL) < 0 || sent.order->goal == GUEST_ORDER__GOAL__STOP)
            return EXIT_SUCCESS;
    }
}
