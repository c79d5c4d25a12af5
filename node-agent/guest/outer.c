/* It boots on placeholder drives and waits. When the agent says RUN or RESTORE, it mounts the real ones, starts or
 * restores the inner half, and gives that the port. It gets the port back with an order to SAVE or to STOP. */

#include "node-agent/guest/outer.h"

#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/machine/boot.h"
#include "node-agent/guest/checkpoint.h"
#include "node-agent/guest/container.h"
#include "node-agent/guest/handover.h"
#include "node-agent/guest/inner.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/rootfs.h"
#include "proto/message.h"

typedef enum Stage {
    STAGE_WAITING,
    STAGE_NOT_RESTORED,
    STAGE_LENT, /* the inner half has the port */
    STAGE_SAVING,
    STAGE_SAVED,
    STAGE_RESUMING, /* until CRIU has let the processes go */
    STAGE_STOPPED,
    STAGE_FAILED,
} Stage;

typedef struct Outer {
    Stage stage;
    int signal_fd, handover_fd;
    Port port;

    GuestOrder *order; /* the last one; NULL before the first */
    bool owes_status;

    pid_t inner, criu, hook;
    uint64_t checkpoint;
    Error error; /* why the stage or the checkpoint failed */
} Outer;

static void take_order(Outer *outer, const GuestOrder *order) {
    port_note_order(&outer->port, order);
    message_free(TAKE_VALUE(outer->order, message_clone(order)));
    outer->owes_status = true;
}

static void on_message(const void *received, void *userdata) {
    const ToGuest *message = received;

    if (message->order)
        take_order(userdata, message->order);
}

static void send_status(Outer *outer) {
    static const GuestStatus__Phase phases[] = {
        [STAGE_WAITING] = GUEST_STATUS__PHASE__WAITING,  [STAGE_NOT_RESTORED] = GUEST_STATUS__PHASE__NOT_RESTORED,
        [STAGE_SAVING] = GUEST_STATUS__PHASE__RUNNING,   [STAGE_SAVED] = GUEST_STATUS__PHASE__SAVED,
        [STAGE_RESUMING] = GUEST_STATUS__PHASE__RUNNING, [STAGE_STOPPED] = GUEST_STATUS__PHASE__STOPPED,
        [STAGE_FAILED] = GUEST_STATUS__PHASE__FAILED,
    };
    GuestStatus status = GUEST_STATUS__INIT;

    status.phase = phases[outer->stage];
    status.error = outer->error.message;
    status.checkpoint = outer->checkpoint;
    status.can_save = checkpoint_is_possible();
    port_queue_status(&outer->port, &status);
}

static Stage stop(Outer *outer) {
    checkpoint_abandon();
    rootfs_unmount();
    outer->inner = outer->criu = 0;
    return STAGE_STOPPED;
}

/* The order has waited, and its time would set the clock back. */
static Stage lend_port(Outer *outer) {
    Handover handover = HANDOVER__INIT;

    outer->order->time_usec = now_realtime();
    handover.order = outer->order;
    handover.can_save = checkpoint_is_possible();
    if (outer->order->checkpoint == outer->checkpoint)
        handover.not_saved = outer->error.message;

    return handover_send(HALF_INNER, &handover, &outer->port, &outer->error) < 0 ? STAGE_FAILED : STAGE_LENT;
}

/* A kernel with no PID namespaces could not keep the sandbox from killing a second init, so this one serves. */
static Stage serve_in_place(Outer *outer) {
    if (container_enter(&outer->error) < 0)
        return STAGE_FAILED;

    inner_serve_until_stop(&outer->port, outer->order);
    container_leave();
    return stop(outer);
}

static Stage start_cold(Outer *outer) {
    outer->error = (Error){0};
    if (!checkpoint_is_possible())
        return serve_in_place(outer);

    outer->inner = container_start(&outer->error);
    return outer->inner < 0 ? STAGE_FAILED : lend_port(outer);
}

static Stage restore(Outer *outer) {
    outer->checkpoint = outer->order->checkpoint;
    outer->inner = checkpoint_restore(outer->checkpoint, &outer->error);
    return outer->inner < 0 ? STAGE_NOT_RESTORED : lend_port(outer);
}

static Stage start(Outer *outer) {
    Stage stage;

    if (machine_personalise(outer->order, &outer->error) < 0 || rootfs_mount(&outer->error) < 0)
        return STAGE_FAILED;

    if (outer->order->goal == GUEST_ORDER__GOAL__RESTORE) {
        stage = restore(outer);
        checkpoint_remove();
        return stage;
    }

    checkpoint_remove();
    return start_cold(outer);
}

static Stage begin_saving(Outer *outer) {
    outer->error = (Error){0};
    outer->checkpoint = outer->order->checkpoint;
    outer->criu = checkpoint_begin(outer->inner, &outer->error);
    return outer->criu < 0 ? lend_port(outer) : STAGE_SAVING;
}

static bool is_wanted_saved(const Outer *outer) {
    return outer->order->goal == GUEST_ORDER__GOAL__SAVE && outer->order->checkpoint == outer->checkpoint;
}

static Stage next_stage(Outer *outer) {
    GuestOrder__Goal goal = outer->order->goal;

    if (outer->stage == STAGE_SAVED && !is_wanted_saved(outer)) {
        checkpoint_release(outer->hook);
        return STAGE_RESUMING;
    }
    if (outer->stage == STAGE_STOPPED || outer->stage == STAGE_RESUMING)
        return outer->stage;

    if (goal == GUEST_ORDER__GOAL__STOP)
        return stop(outer);
    if (outer->stage == STAGE_LENT)
        return goal == GUEST_ORDER__GOAL__SAVE ? begin_saving(outer) : lend_port(outer);

    /* A VM that is being replaced may hear SAVE first, and a cold start would remove the checkpoint. */
    if (outer->stage == STAGE_WAITING && goal != GUEST_ORDER__GOAL__WAIT && goal != GUEST_ORDER__GOAL__SAVE)
        return start(outer);
    if (outer->stage == STAGE_NOT_RESTORED && goal != GUEST_ORDER__GOAL__RESTORE && goal != GUEST_ORDER__GOAL__WAIT)
        return start_cold(outer);
    return outer->stage;
}

static void take_hook_call(Outer *outer, pid_t hook) {
    outer->hook = hook;
    outer->owes_status = true;
    outer->stage = STAGE_SAVED;
    if (checkpoint_seal(outer->checkpoint, &outer->error) < 0) {
        checkpoint_release(hook);
        outer->stage = STAGE_RESUMING;
    }
}

static void take_handover(Outer *outer) {
    _cleanup_message_ Handover *handover = handover_receive(outer->handover_fd, outer->inner, &outer->port);

    if (handover && port_is_open(&outer->port))
        take_order(outer, handover->order);
    else if (handover)
        checkpoint_prepare();
}

/* The inner half ends by itself only when the sandbox calls reboot(2), and then the machine does. */
static void take_exit(Outer *outer, pid_t pid, int wait_status) {
    if (pid == outer->criu) {
        outer->criu = 0;
        checkpoint_end(wait_status, &outer->error);
        outer->stage = lend_port(outer);
        return;
    }

    take_handover(outer);
    if (pid == outer->inner && !port_is_open(&outer->port)) {
        stop(outer);
        machine_halt();
    }
}

static void step(Outer *outer) {
    struct signalfd_siginfo signal;
    int wait_status;

    take_handover(outer);
    while (read(outer->signal_fd, &signal, sizeof(signal)) > 0)
        if (signal.ssi_signo == CRIU_HOOK_SIGNAL && outer->stage == STAGE_SAVING)
            take_hook_call(outer, (pid_t)signal.ssi_pid);
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;)
        take_exit(outer, pid, wait_status);

    port_receive(&outer->port, on_message, outer);
    if (!port_is_open(&outer->port) || !outer->order)
        return;

    outer->stage = next_stage(outer);
    if (TAKE_VALUE(outer->owes_status, false) && outer->stage != STAGE_LENT)
        send_status(outer);
    port_flush(&outer->port);

    if (outer->stage == STAGE_WAITING && outer->order->expects_checkpoint)
        checkpoint_prepare();
}

static int open_descriptors(Outer *outer, Error *error) {
    struct epoll_event readable = {.events = EPOLLIN};
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, CRIU_HOOK_SIGNAL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    outer->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, outer->signal_fd, &readable) < 0)
        return error_set(error, -errno,
                         "cannot wait for events: %m; the kernel needs CONFIG_EPOLL and CONFIG_SIGNALFD");

    outer->handover_fd = handover_listen(HALF_OUTER, error);
    if (outer->handover_fd < 0)
        return outer->handover_fd;
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, outer->handover_fd, &readable);

    outer->port = port_make(epoll_fd);
    return port_open(&outer->port, error);
}

static int serve(Outer *outer, bool is_boot_test, Error *error) {
    struct epoll_event event;
    int r;

    r = machine_prepare(error);
    if (r < 0)
        return r;

    r = open_descriptors(outer, error);
    if (r < 0)
        return r;

    if (is_boot_test)
        return machine_boot_test(error);

    for (;;) {
        step(outer);
        epoll_wait(outer->port.epoll_fd, &event, 1, -1);
    }
}

void outer_main(bool is_boot_test) {
    Outer outer = {0};
    Error error;

    if (serve(&outer, is_boot_test, &error) < 0)
        dprintf(STDERR_FILENO, INIT_PROGRAM ": %s\n", error.message);
    machine_halt();
}
