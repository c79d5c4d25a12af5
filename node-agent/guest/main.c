/* refit-init: PID 1 in every guest.
 *
 * It boots on placeholder drives and waits. When the agent says RUN it mounts the real ones, and from then
 * on runs commands until it is told to drain and stop. Every descriptor is watched edge-triggered, because
 * the channel reads as always ready while the agent is away. */
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/root.h"
#include "node-agent/guest/tasks.h"
#include "proto/boot.h"

#define SWEEP_INTERVAL_MSEC 60000

typedef struct Guest {
    bool boot_test;
    int channel_fd, signal_fd;
    GuestChannel channel;
    Tasks tasks;
    GuestStatus status;
    Error error;
} Guest;

static void send_status(Guest *guest) {
    FromGuest message = FROM_GUEST__INIT;

    message.status = &guest->status;
    guest_channel_queue(&guest->channel, &message);
}

static GuestStatus__Phase start_running(Guest *guest, const GuestOrder *order) {
    struct timeval time = {(time_t)(order->time_usec / USEC_PER_SEC), (suseconds_t)(order->time_usec % USEC_PER_SEC)};
    int r;

    if (settimeofday(&time, NULL) < 0 || sethostname(order->hostname, strlen(order->hostname)) < 0)
        r = error_set(&guest->error, -errno, "cannot set the time and the host name: %m");
    else
        r = root_mount(&guest->error);
    if (r >= 0)
        return GUEST_STATUS__PHASE__RUNNING;

    guest->status.error = guest->error.message;
    return GUEST_STATUS__PHASE__FAILED;
}

static GuestStatus__Phase next_phase(Guest *guest, const GuestOrder *order) {
    GuestStatus__Phase phase = guest->status.phase;

    if (order->goal == GUEST_ORDER__GOAL__STOP && phase != GUEST_STATUS__PHASE__STOPPED) {
        root_unmount();
        return GUEST_STATUS__PHASE__STOPPED;
    }
    if (order->goal == GUEST_ORDER__GOAL__WAIT || phase == GUEST_STATUS__PHASE__STOPPED ||
        phase == GUEST_STATUS__PHASE__FAILED)
        return phase;
    if (phase == GUEST_STATUS__PHASE__WAITING)
        return start_running(guest, order);
    if (order->goal == GUEST_ORDER__GOAL__RUN)
        return GUEST_STATUS__PHASE__RUNNING;
    return guest->tasks.all.count > 0 ? GUEST_STATUS__PHASE__DRAINING : GUEST_STATUS__PHASE__DRAINED;
}

static void on_message(const void *received, void *userdata) {
    const ToGuest *message = received;
    Guest *guest = userdata;

    if (message->order) {
        /* What was queued for an earlier connection would only be ignored. */
        if (message->order->connection != guest->status.connection)
            buffer_done(&guest->channel.outgoing);

        guest->status.connection = message->order->connection;
        guest->status.phase = next_phase(guest, message->order);
        guest->tasks.accepting = guest->status.phase == GUEST_STATUS__PHASE__RUNNING;
        send_status(guest);
    }

    if (message->task)
        tasks_take_request(&guest->tasks, message->task, &guest->channel);
}

static void step(Guest *guest) {
    static char chunk[64 * KIB];
    int wait_status;
    ssize_t n;

    while (read(guest->signal_fd, chunk, sizeof(chunk)) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;)
        tasks_note_exit(&guest->tasks, pid, wait_status);

    while ((n = read(guest->channel_fd, chunk, sizeof(chunk))) > 0)
        guest_channel_feed(&guest->channel, chunk, (size_t)n, &to_guest__descriptor, on_message, guest);

    tasks_pump(&guest->tasks, &guest->channel);
    if (guest->status.phase == GUEST_STATUS__PHASE__DRAINING && guest->tasks.all.count == 0) {
        guest->status.phase = GUEST_STATUS__PHASE__DRAINED;
        send_status(guest);
    }
    guest_channel_flush(&guest->channel, guest->channel_fd);
}

static int serve(Guest *guest) {
    struct epoll_event events[16];
    sigset_t children;
    int epoll_fd;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    guest->signal_fd = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
    guest->tasks.epoll_fd = epoll_fd = epoll_create1(EPOLL_CLOEXEC);

    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, guest->signal_fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0 ||
        epoll_ctl(epoll_fd, EPOLL_CTL_ADD, guest->channel_fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLOUT | EPOLLET}) < 0)
        return error_set(&guest->error, -errno,
                         "cannot wait for events: %m; the kernel needs CONFIG_EPOLL and CONFIG_SIGNALFD");

    if (guest->boot_test)
        return machine_boot_test(&guest->error);

    for (;;) {
        step(guest);
        epoll_wait(epoll_fd, events, ELEMENTSOF(events), SWEEP_INTERVAL_MSEC);
    }
}

int main(int argc, char **argv) {
    Guest guest = {.channel = GUEST_CHANNEL_INIT, .status = GUEST_STATUS__INIT};
    int r;

    if (getpid() != 1) {
        fputs(INIT_PROGRAM " " REFIT_VERSION " is PID 1 in a sandbox; refit-agent puts it there.\n", stderr);
        return 2;
    }
    guest.boot_test = argc > 1 && streq(argv[1], BOOT_TEST_ARGUMENT);

    r = machine_prepare(&guest.error);
    if (r >= 0)
        r = guest.channel_fd = machine_open_channel(&guest.error);
    if (r >= 0)
        r = serve(&guest);
    if (r < 0)
        dprintf(STDERR_FILENO, INIT_PROGRAM ": %s\n", guest.error.message);
    machine_halt();
}
