#include "node-agent/root/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/privilege.h"
#include "lib/base/process.h"

/* This file is empty unless seccomp killed the VMM. Changing its size needs no room on a full disk. */
#define MARK_NAME "filter-kill"

#define KEEPER_NAME "refit-keeper"
#define FIRECRACKER_BAD_CALL_STATUS 148

static bool is_seccomp_kill(int wait_status) {
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status) == FIRECRACKER_BAD_CALL_STATUS;
    return WTERMSIG(wait_status) == SIGSYS;
}

/* The mark is made before the VMM is reaped. So at every moment either the mark or the zombie has the answer. */
static _Noreturn void keep(pid_t vmm, int mark_fd) {
    siginfo_t end;
    int wait_status;

    while (waitid(P_PID, (id_t)vmm, &end, WEXITED | WNOWAIT) < 0)
        if (errno != EINTR)
            _exit(EXIT_FAILURE);

    wait_status = end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : W_EXITCODE(0, end.si_status);
    if (is_seccomp_kill(wait_status) && ftruncate(mark_fd, 1) < 0)
        _exit(EXIT_FAILURE);

    waitpid(vmm, NULL, 0);
    _exit(EXIT_SUCCESS);
}

/* Returns only in the VMM. The caller reads the VMM's pid, or a negative errno, from `report_fd`. */
static void become_keeper(uid_t uid, int namespaces, int mark_fd, int report_fd) {
    pid_t pid;

    /* Leave the agent's process group and terminal, so that a signal to those does not end the keeper. */
    setsid();
    process_reset_signals();
    prctl(PR_SET_NAME, KEEPER_NAME);

    /* This is fork() with flags. It is safe because the root half has one thread. */
    pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        return;
    if (pid < 0)
        pid = -errno;
    else if (privilege_drop(uid, uid, NULL) < 0)
        pid = -EPERM;

    if (write_all(report_fd, &pid, sizeof(pid)) < 0 || pid < 0 || dup2(mark_fd, STDIN_FILENO) < 0)
        _exit(EXIT_FAILURE);

    closefrom(STDIN_FILENO + 1);
    keep(pid, STDIN_FILENO);
}

pid_t keeper_fork(const char *folder, uid_t uid, int namespaces, Error *error) {
    _cleanup_free_ char *path = path_join(folder, MARK_NAME);
    _cleanup_close_ int mark_fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), read_fd = -1, write_fd = -1;
    pid_t keeper, vmm;
    int ends[2];

    if (mark_fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, -errno, "cannot make a pipe: %m");
    read_fd = ends[0];
    write_fd = ends[1];

    keeper = fork();
    if (keeper < 0)
        return error_set(error, -errno, "cannot fork: %m");
    if (keeper == 0) {
        become_keeper(uid, namespaces, mark_fd, write_fd);
        return 0;
    }

    closep(&write_fd);
    if (read(read_fd, &vmm, sizeof(vmm)) != sizeof(vmm))
        return error_set(error, -ESRCH, "the VMM's keeper ended before the VMM started");
    if (vmm < 0)
        return error_set(error, vmm, "cannot make the jail's namespaces: %m");
    return vmm;
}

bool keeper_saw_seccomp_kill(const char *folder, const VmRecord *record) {
    _cleanup_free_ char *path = path_join(folder, MARK_NAME);
    struct stat mark;
    int wait_status;

    if (vm_record_read_wait_status(record, &wait_status) >= 0 && is_seccomp_kill(wait_status))
        return true;
    return stat(path, &mark) == 0 && mark.st_size > 0;
}
