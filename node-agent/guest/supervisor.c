#include "node-agent/guest/supervisor.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/family.h"
#include "node-agent/guest/machine.h"

/* Requests to a supervisor. The first carries the number of the signal to pass on. */
#define REQUEST_SIGNAL SIGRTMIN
#define REQUEST_KILL_ALL (SIGRTMIN + 1)

static _Noreturn void kill_all_and_exit(void) {
    /* Ahead of every ordinary process, so that a fork bomb cannot grow while it is being killed. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});

    for (;;) {
        pid_t reaped;

        family_signal(SIGKILL);
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        if (family_has_ended(reaped == 0))
            _exit(128 + SIGKILL);

        sleep_usec(10 * USEC_PER_MSEC);
    }
}

/* The command may not have made its group yet. */
static void pass_signal(pid_t command, int number) {
    if (command == 0)
        family_signal(number);
    else if (kill(-command, number) < 0)
        kill(command, number);
}

static _Noreturn void supervise(pid_t command, const sigset_t *signals) {
    int exit_status = 0;

    for (;;) {
        siginfo_t received;
        int number = sigwaitinfo(signals, &received), wait_status;
        bool was_running = command > 0;
        pid_t pid;

        if (number == REQUEST_KILL_ALL)
            kill_all_and_exit();
        if (number == REQUEST_SIGNAL)
            pass_signal(command, received.si_value.sival_int);

        while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0)
            if (pid == command) {
                exit_status = (int)command_exit_status(wait_status);
                command = 0;
            }

        if (family_has_ended(pid == 0))
            _exit(exit_status);
        if (was_running && command == 0)
            sigqueue(getppid(), SUPERVISOR_NOTICE, (union sigval){.sival_int = exit_status});
    }
}

pid_t supervisor_fork(int stderr_fd) {
    sigset_t all, before;
    pid_t pid;

    /* Blocked from the start, so that an early request waits for the supervisor and does not kill it. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid = fork();
    if (pid != 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return pid;
    }

    pid = family_found();
    if (pid < 0) {
        dprintf(stderr_fd, "the sandbox cannot start a process: %m\n");
        _exit(126);
    }
    if (pid == 0) {
        machine_set_oom_score(OOM_USUAL);
        return 0;
    }

    /* It must survive a command that uses up the memory, because it is what ends that command. */
    closefrom(0);
    machine_set_oom_score(OOM_NEVER);
    supervise(pid, &all);
}

void supervisor_signal(pid_t supervisor, int number) {
    if (supervisor > 0)
        sigqueue(supervisor, REQUEST_SIGNAL, (union sigval){.sival_int = number});
}

void supervisor_kill_all(pid_t supervisor) {
    if (supervisor <= 0)
        return;

    /* The command may have stopped every process that it could. */
    kill(supervisor, REQUEST_KILL_ALL);
    kill(supervisor, SIGCONT);
}

void supervisor_nudge(pid_t supervisor) {
    kill(supervisor, SIGCHLD);
}
