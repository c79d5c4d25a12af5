#include "node-agent/agent/split.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/privilege.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

/* Long enough for an agent that was killed to finish dying. */
#define LOCK_TIMEOUT_USEC (3 * USEC_PER_SEC)

/* Returns the descriptor of the lock, which both halves keep until they exit. */
static int enter_state_folder(const AgentConfig *config, Error *error) {
    int r;

    r = folder_make(config->state, 0711, error);
    if (r < 0)
        return r;

    if (chdir(config->state) < 0)
        return error_set(error, -errno, "cannot enter %s: %m", config->state);

    r = file_lock("lock", LOCK_TIMEOUT_USEC, error);
    if (r == -EBUSY)
        return error_set(error, r, "another agent is using %s", config->state);
    return r;
}

static int make_folders(const AgentConfig *config, Error *error) {
    int r;

    r = folder_make(VMS_FOLDER, 0700, error);
    if (r < 0)
        return r;

    r = folder_make(AGENT_FOLDER, 0700, error);
    if (r < 0)
        return r;

    if (lchown(AGENT_FOLDER, config->uid, config->gid) < 0)
        return error_set(error, -errno, "cannot give %s/" AGENT_FOLDER " to the agent's user: %m", config->state);
    return 0;
}

/* Returns only on a failure. */
static int become_root_half(const AgentConfig *config, pid_t agent_pid, int agent_fd, int lock_fd, Error *error) {
    _cleanup_free_ char *path = path_of_sibling_program(ROOT_PROGRAM);
    RootConfig root = {
        .agent_fd = agent_fd,
        .agent_pid = agent_pid,
        .agent_uid = config->uid,
        .first_vmm_uid = (uid_t)config->first_vmm_uid,
        .cgroups = config->cgroups,
        .vmm = config->host.vmm,
    };
    int ends[2];

    STRING_COPY(root.vmm_program, config->vmm_program);
    STRING_COPY(root.jailer_program, text_or(config->jailer_program, ""));

    if (pipe2(ends, O_CLOEXEC) < 0 || write_all(ends[1], &root, sizeof(root)) < 0 || dup2(ends[0], STDIN_FILENO) < 0 ||
        fcntl(agent_fd, F_SETFD, 0) < 0 || fcntl(lock_fd, F_SETFD, 0) < 0)
        return error_set(error, -errno, "cannot pass " ROOT_PROGRAM " its configuration: %m");

    /* Only the half with the event loop speaks to systemd. The gateway inherits this environment. */
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");

    execv(path, (char *const *)ARGV(path, ROOT_SERVE_ARGUMENT));
    return error_set(error, -errno, "cannot run %s: %m", path);
}

static int become_agent(const AgentConfig *config, pid_t root_pid, int root_fd, Error *error) {
    char ready;
    int r;

    if (chdir(AGENT_FOLDER) < 0)
        return error_set(error, -errno, "cannot enter %s/" AGENT_FOLDER ": %m", config->state);

    r = privilege_drop(config->uid, config->gid, error);
    if (r < 0)
        return r;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_set(error, -errno, "cannot tie the agent to its root half: %m");

    /* A root half that cannot start has logged the reason itself. */
    if (getppid() != root_pid || read(root_fd, &ready, sizeof(ready)) != sizeof(ready))
        _exit(EXIT_FAILURE);
    return 0;
}

int agent_split(const AgentConfig *config, Error *error) {
    _cleanup_close_ int root_end = -1, agent_end = -1;
    pid_t root_pid = getpid(), agent_pid;
    int ends[2], lock_fd, r;

    if (geteuid() != 0)
        return error_set(error, -EPERM, "the agent must start as root, to jail its VMs");

    lock_fd = enter_state_folder(config, error);
    if (lock_fd < 0)
        return lock_fd;

    r = make_folders(config, error);
    if (r < 0)
        return r;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -errno, "cannot make a socket pair: %m");
    root_end = ends[0];
    agent_end = ends[1];

    /* WATCHDOG_PID names the root half, and sd-event would send no pings from any other process. */
    unsetenv("WATCHDOG_PID");

    agent_pid = fork();
    if (agent_pid < 0)
        return error_set(error, -errno, "cannot fork: %m");
    if (agent_pid > 0)
        return become_root_half(config, agent_pid, root_end, lock_fd, error);

    closep(&root_end);
    r = become_agent(config, root_pid, agent_end, error);
    if (r < 0)
        return r;

    return TAKE_FD(agent_end);
}
