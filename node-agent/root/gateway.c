#include "node-agent/root/gateway.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/privilege.h"
#include "lib/base/process.h"
#include "node-agent/protocol/gateway.h"

#define EXIT_TIMEOUT_MSEC 2000

/* libcurl allocates everything anew for each request, and many requests end together. So malloc keeps more at hand. */
#define BROKER_TUNABLES "glibc.malloc.tcache_count=512:glibc.malloc.trim_threshold=8388608"

static int process_fds[GATEWAY_UIDS] = {-1, -1};

static const char *program_name(bool is_broker) {
    return is_broker ? BROKER_PROGRAM : FILTER_PROGRAM;
}

/* The program was opened as root, because its folder may be closed to the gateway's uid. */
static _Noreturn void become_gateway(uid_t uid, bool is_broker, int program_fd, int control_fd) {
    Error error;

    process_reset_signals();
    process_raise_file_limit();
    if (is_broker) {
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY});
        setenv("GLIBC_TUNABLES", BROKER_TUNABLES, true);
    }

    program_fd = fcntl(program_fd, F_DUPFD_CLOEXEC, GATEWAY_CONTROL_FD + 1);
    control_fd = fcntl(control_fd, F_DUPFD_CLOEXEC, GATEWAY_CONTROL_FD + 1);
    close_range(GATEWAY_CONTROL_FD, ~0U, CLOSE_RANGE_CLOEXEC);

    if (dup2(control_fd, GATEWAY_CONTROL_FD) < 0 || chdir("/") < 0)
        error_format(&error, -errno, false, "cannot prepare the gateway: %m");
    else if (privilege_drop(uid, uid, &error) >= 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        fexecve(program_fd, (char *const *)ARGV(program_name(is_broker)), environ);
        error_format(&error, -errno, false, "cannot run %s: %m", program_name(is_broker));
    }

    log_error("%s", error.message);
    _exit(EXIT_FAILURE);
}

int gateway_spawn(const RootConfig *config, bool is_broker, Error *error) {
    _cleanup_free_ char *path = path_of_sibling_program(program_name(is_broker));
    _cleanup_close_ int program_fd = open(path, O_PATH | O_CLOEXEC), ours = -1, theirs = -1;
    int *process_fd = &process_fds[is_broker], ends[2];
    pid_t pid;

    if (program_fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);

    /* Wait for the old process to die, because the new one listens on the same ports. */
    if (*process_fd >= 0 && pidfd_send_signal(*process_fd, SIGKILL, NULL, 0) == 0)
        poll(&(struct pollfd){.fd = *process_fd, .events = POLLIN}, 1, EXIT_TIMEOUT_MSEC);
    closep(process_fd);

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -errno, "cannot make a socket pair: %m");
    ours = ends[0];
    theirs = ends[1];

    pid = fork();
    if (pid < 0)
        return error_set(error, -errno, "cannot fork: %m");
    if (pid == 0)
        become_gateway((uid_t)(config->first_vmm_uid + VMM_UIDS + is_broker), is_broker, program_fd, theirs);

    *process_fd = pidfd_open(pid, 0);
    return TAKE_FD(ours);
}
