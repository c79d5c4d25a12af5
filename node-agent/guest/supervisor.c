#include "node-agent/guest/supervisor.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/oom.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"

/* Requests to a supervisor. The first carries the number of the signal to pass on. */
#define REQUEST_SIGNAL SIGRTMIN
#define REQUEST_KILL_ALL (SIGRTMIN + 1)

/* As many as Linux allows. */
#define PIDS_MAX (4 * 1024 * 1024)

DEFINE_CLEANUP(DIR *, closedir)

/* In /proc/PID/stat, the name in brackets is followed by the state and then the parent. 0 if the process has gone. */
static pid_t parent_of(pid_t pid) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/stat", pid);
    _cleanup_buffer_ Buffer stat = {0};
    const char *name_end;

    if (file_read(path, 4 * KIB, &stat, NULL) < 0)
        return 0;

    name_end = strrchr(stat.data, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static int compare_pids(const void *a, const void *b) {
    return *(const pid_t *)a - *(const pid_t *)b;
}

/* /proc lists pids in rising order. A child that comes before its parent is missed, and is found by the next call. */
static void kill_descendants(void) {
    _cleanup_(closedirp) DIR *processes = opendir("/proc");
    _cleanup_buffer_ Buffer killed = BUFFER(PIDS_MAX * sizeof(pid_t));

    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        uint64_t number;
        pid_t pid, parent;

        if (parse_uint(entry->d_name, &number) < 0)
            continue;

        pid = (pid_t)number;
        parent = parent_of(pid);
        if (parent == getpid() ||
            bsearch(&parent, buffer_text(&killed), killed.size / sizeof(pid), sizeof(pid), compare_pids)) {
            kill(pid, SIGKILL);
            buffer_append(&killed, &pid, sizeof(pid));
        }
    }
}

static _Noreturn void kill_all_and_exit(void) {
    /* Ahead of every ordinary process, so that a fork bomb cannot grow while it is being killed. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});

    for (;;) {
        pid_t reaped;

        kill_descendants();
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        if (reaped < 0)
            _exit(128 + SIGKILL);

        sleep_usec(10 * USEC_PER_MSEC);
    }
}

/* The supervisor must survive a command that uses up the memory, because it is what ends that command. */
static void avoid_oom_killer(void) {
    _cleanup_close_ int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    dprintf(fd, "%d", OOM_SCORE_ADJ_MIN);
}

static _Noreturn void supervise(pid_t command, const sigset_t *signals) {
    for (;;) {
        siginfo_t received;
        int number = sigwaitinfo(signals, &received), wait_status;

        if (number == REQUEST_KILL_ALL)
            kill_all_and_exit();

        /* The command may not have made its group yet. */
        if (number == REQUEST_SIGNAL && kill(-command, received.si_value.sival_int) < 0)
            kill(command, received.si_value.sival_int);

        for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;)
            if (pid == command)
                _exit((int)command_exit_status(wait_status));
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

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid = fork();
    if (pid < 0) {
        dprintf(stderr_fd, "the sandbox cannot start a process: %m\n");
        _exit(126);
    }
    if (pid == 0)
        return 0;

    closefrom(0);
    avoid_oom_killer();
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
