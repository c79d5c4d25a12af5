/* refit-init: PID 1 in every guest.
 *
 * It boots on placeholder drives and waits. When the agent says RUN it mounts the real ones, and from then
 * on runs commands until it is told to drain and stop. Every descriptor is watched edge-triggered, because
 * the channel reads as always ready while the agent is away. */
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/boot.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/jobs.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/port.h"
#include "node-agent/guest/rootfs.h"
#include "node-agent/guest/tasks.h"
#include "node-agent/guest/workload.h"

typedef struct Guest {
    bool boot_test;
    int signal_fd;
    Port port;
    GuestChannel channel;
    Tasks tasks;
    GuestStatus status;
    Error error;
} Guest;

static bool is_busy(const Guest *guest) {
    return tasks_hold_drain(&guest->tasks) || jobs_hold_drain();
}

static void send_status(Guest *guest) {
    FromGuest message = FROM_GUEST__INIT;

    guest->status.busy = is_busy(guest);
    credentials_report(&guest->status);
    message.status = &guest->status;
    guest_channel_queue(&guest->channel, &message);
}

static int prepare_sandbox(const GuestOrder *order, Error *error) {
    int r;

    r = machine_personalise(order, error);
    if (r < 0)
        return r;

    return rootfs_mount(order->hostname, error);
}

static GuestStatus__Phase start_running(Guest *guest, const GuestOrder *order) {
    if (prepare_sandbox(order, &guest->error) < 0) {
        guest->status.error = guest->error.message;
        return GUEST_STATUS__PHASE__FAILED;
    }

    credentials_plant_decoy(order->decoy);
    credentials_take(order->credentials);
    workload_start(order->workload);
    return GUEST_STATUS__PHASE__RUNNING;
}

static GuestStatus__Phase next_phase(Guest *guest, const GuestOrder *order) {
    GuestStatus__Phase phase = guest->status.phase;

    if (order->goal == GUEST_ORDER__GOAL__STOP && phase != GUEST_STATUS__PHASE__STOPPED) {
        if (phase == GUEST_STATUS__PHASE__DRAINING)
            jobs_note_cut_off();
        rootfs_unmount();
        return GUEST_STATUS__PHASE__STOPPED;
    }
    if (order->goal == GUEST_ORDER__GOAL__WAIT || phase == GUEST_STATUS__PHASE__STOPPED ||
        phase == GUEST_STATUS__PHASE__FAILED)
        return phase;
    if (phase == GUEST_STATUS__PHASE__WAITING)
        return start_running(guest, order);
    if (order->goal == GUEST_ORDER__GOAL__RUN)
        return GUEST_STATUS__PHASE__RUNNING;

    if (phase == GUEST_STATUS__PHASE__RUNNING)
        workload_prepare_to_stop();
    return is_busy(guest) ? GUEST_STATUS__PHASE__DRAINING : GUEST_STATUS__PHASE__DRAINED;
}

static bool is_up(const Guest *guest) {
    return guest->status.phase >= GUEST_STATUS__PHASE__RUNNING && guest->status.phase <= GUEST_STATUS__PHASE__DRAINED;
}

static void on_message(const void *received, void *userdata) {
    const ToGuest *message = received;
    Guest *guest = userdata;

    if (message->order) {
        /* What was queued for an earlier connection would only be ignored. */
        if (message->order->connection != guest->status.connection)
            buffer_done(&guest->channel.outgoing);

        if (is_up(guest)) {
            credentials_take(message->order->credentials);
            machine_follow_clock(message->order);
        }

        tasks_follow_epoch(&guest->tasks, message->order->epoch);
        guest->status.connection = message->order->connection;
        guest->status.phase = next_phase(guest, message->order);
        guest->status.health = workload_health();
        guest->tasks.accepting = guest->status.phase == GUEST_STATUS__PHASE__RUNNING;
        send_status(guest);
    }

    if (message->task && is_up(guest))
        tasks_take_request(&guest->tasks, message->task, &guest->channel);
}

static void take_events(Guest *guest) {
    static char chunk[TASK_WINDOW];
    int wait_status;
    ssize_t n;

    while (read(guest->signal_fd, chunk, sizeof(struct signalfd_siginfo)) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        tasks_note_exit(&guest->tasks, pid, wait_status);
        jobs_note_exit(pid, wait_status);
    }

    port_accept(&guest->port);
    while ((n = read(guest->port.fd, chunk, sizeof(chunk))) > 0)
        guest_channel_feed(&guest->channel, chunk, (size_t)n, &to_guest__descriptor, on_message, guest);
}

/* Gives how long it may then sleep, as epoll_wait() takes that. */
static int step(Guest *guest) {
    usec_t now, next = UINT64_MAX;
    bool is_drained;

    /* A task's tokens are reported ended before the task is. */
    take_events(guest);
    if (credentials_need_report())
        send_status(guest);

    now = now_monotonic();
    if (is_up(guest)) {
        usec_t probe = workload_probe(now), jobs = jobs_enforce_deadlines(now);
        usec_t tasks = tasks_pump(&guest->tasks, &guest->channel, now);

        next = MIN(probe, MIN(jobs, tasks));
    }

    is_drained = guest->status.phase == GUEST_STATUS__PHASE__DRAINING && !is_busy(guest);
    if (is_drained || credentials_need_report() || guest->status.health != workload_health() ||
        guest->status.busy != is_busy(guest)) {
        guest->status.phase = is_drained ? GUEST_STATUS__PHASE__DRAINED : guest->status.phase;
        guest->status.health = workload_health();
        send_status(guest);
    }

    guest_channel_flush(&guest->channel, guest->port.fd);
    return next == UINT64_MAX ? -1 : (int)(MIN(next - MIN(next, now), USEC_PER_HOUR) / USEC_PER_MSEC) + 1;
}

static int serve(Guest *guest) {
    int epoll_fd = guest->tasks.epoll_fd = epoll_create1(EPOLL_CLOEXEC), r;
    struct epoll_event events[16];
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    guest->signal_fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);

    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, guest->signal_fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0)
        return error_set(&guest->error, -errno,
                         "cannot wait for events: %m; the kernel needs CONFIG_EPOLL and CONFIG_SIGNALFD");

    r = port_open(&guest->port, epoll_fd, &guest->error);
    if (r < 0)
        return r;

    if (guest->boot_test)
        return machine_boot_test(&guest->error);

    for (;;)
        epoll_wait(epoll_fd, events, ELEMENTSOF(events), step(guest));
}

int main(int argc, char **argv) {
    Guest guest = {.channel = GUEST_CHANNEL_INIT, .status = GUEST_STATUS__INIT};

    if (getpid() != 1) {
        fputs(INIT_PROGRAM " " REFIT_VERSION " is PID 1 in a sandbox; refit-agent puts it there.\n", stderr);
        return 2;
    }
    /* The kernel passes on every word of its command line that it does not know, and a newer one may know fewer. */
    for (int i = 1; i < argc; i++)
        guest.boot_test |= streq(argv[i], BOOT_TEST_ARGUMENT);

    if (machine_prepare(&guest.error) < 0 || serve(&guest) < 0)
        dprintf(STDERR_FILENO, INIT_PROGRAM ": %s\n", guest.error.message);
    machine_halt();
}
