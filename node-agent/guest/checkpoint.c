#include "node-agent/guest/checkpoint.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/machine/initramfs.h"
#include "node-agent/guest/container.h"
#include "node-agent/guest/machine.h"
#include "node-agent/guest/network.h"
#include "node-agent/guest/paths.h"
#include "node-agent/guest/restorable.h"
#include "node-agent/guest/sleepers.h"

#define IMAGES_PATH DISK_PATH "/checkpoint"
#define SEAL_PATH IMAGES_PATH "/seal"

/* In the initramfs, where the disk's being full or frozen does not matter. */
#define WORK_PATH "/run"
#define LOG_PATH WORK_PATH "/criu.log"
#define KEPT_LOG_PATH DISK_JOBS_PATH "/checkpoint.stdout" /* for `refit sandbox logs NAME checkpoint` */
#define FINDINGS_PATH WORK_PATH "/criu.kdat"
#define PID_PATH WORK_PATH "/criu.pid"
#define HOOK_PATH "/bin/" CRIU_HOOK_NAME

#define FREEZE_TIMEOUT_USEC (10 * USEC_PER_SEC)

/* The network is held still from outside, by network.h, because the kernel has no netfilter. */
#define COMMON_ARGUMENTS                                                                                       \
    "--images-dir=" IMAGES_PATH, "--work-dir=" WORK_PATH, "--action-script=" HOOK_PATH, "--no-default-config", \
        "--manage-cgroups=soft", "--tcp-established", "--file-locks", "--link-remap"

bool checkpoint_is_possible(void) {
    return path_exists("/proc/self/ns/time") && path_exists("/proc/sys/kernel/ns_last_pid") &&
           path_exists(WORKLOAD_CGROUP_PATH);
}

/* If memory runs out, CRIU is what the kernel should kill, and not a process that it is saving. Those that it restores
 * get their own scores back. */
static pid_t start_criu(const char *const *argv, bool is_in_sandbox) {
    pid_t pid = is_in_sandbox ? container_fork(WORKLOAD_CGROUP_PATH, 0) : fork();
    int log_fd;

    if (pid != 0)
        return pid;

    process_reset_signals();
    process_raise_file_limit();
    machine_set_oom_score(OOM_FIRST);
    log_fd = open(LOG_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (dup2(log_fd, STDOUT_FILENO) >= 0 && dup2(log_fd, STDERR_FILENO) >= 0)
        execve(INITRAMFS_CRIU, (char *const *)argv, (char *const *)ARGV("PATH=/bin"));
    _exit(127);
}

static int await_exit(pid_t pid) {
    int wait_status = W_EXITCODE(127, 0);

    if (pid > 0)
        waitpid(pid, &wait_status, 0);
    return wait_status;
}

/* Its first error is the cause, and reads "Error (FILE:LINE): WHAT". */
static int explain_criu(int wait_status, Error *error) {
    _cleanup_buffer_ Buffer log = {0};
    const char *line, *reason;

    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL)
        return error_set(error, -ENOMEM, "there was too little free memory");

    file_read(LOG_PATH, MIB, &log, NULL);
    file_write(KEPT_LOG_PATH, buffer_text(&log), log.size, 0600, NULL);
    line = strstr(buffer_text(&log), "Error (");
    reason = line ? strstr(line, "): ") : NULL;
    if (!reason)
        return error_set(error, -EIO, "CRIU ended with status %#x", wait_status);

    reason += strlen("): ");
    return error_set(error, -EIO, "CRIU says: %.*s", (int)MIN(strcspn(reason, "\n"), 200), reason);
}

/* Any command makes CRIU examine the kernel, and keep what it found in FINDINGS_PATH. */
void checkpoint_prepare(void) {
    if (!checkpoint_is_possible() || mkdir("/bin", 0755) < 0)
        return;

    mkdir(WORK_PATH, 0700);
    mkdir("/tmp", 0700);
    mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, NULL);
    if (symlink(INITRAMFS_INIT, HOOK_PATH) == 0 && symlink(INITRAMFS_INIT, "/bin/" CRIU_TAR_NAME) == 0)
        await_exit(start_criu(ARGV("criu", "check", "--feature=timens", "--no-default-config"), false));
}

/* Otherwise CRIU would examine the kernel again with the network down, and hang. */
static int require_prepared(Error *error) {
    checkpoint_prepare();
    if (!path_exists(FINDINGS_PATH))
        return error_set(error, -ENOSYS, "CRIU cannot work on this kernel");
    return 0;
}

static void set_frozen(bool is_frozen) {
    file_write_setting(WORKLOAD_CGROUP_PATH "/cgroup.freeze", is_frozen ? "1" : "0", NULL);
}

static int freeze_processes(Error *error) {
    _cleanup_close_ int fd = open(WORKLOAD_CGROUP_PATH "/cgroup.events", O_RDONLY | O_CLOEXEC);
    usec_t deadline = now_monotonic() + FREEZE_TIMEOUT_USEC;
    char events[256] = "";

    set_frozen(true);
    while (pread(fd, events, sizeof(events) - 1, 0) > 0 && now_monotonic() < deadline) {
        if (strstr(events, "frozen 1"))
            return 0;
        poll(&(struct pollfd){.fd = fd, .events = POLLPRI}, 1, 10);
    }
    return error_set(error, -ETIMEDOUT, "a process is stuck in the kernel, and would not stop");
}

static int call_disk(unsigned long request) {
    _cleanup_close_ int fd = open(DISK_PATH, O_RDONLY | O_CLOEXEC);

    return ioctl(fd, request, 0) < 0 ? -errno : 0;
}

static int break_seal(void) {
    if (unlink(SEAL_PATH) < 0)
        return -errno;
    return file_sync(IMAGES_PATH, NULL);
}

void checkpoint_remove(void) {
    break_seal();
    path_remove(IMAGES_PATH, NULL);
}

static void let_run(void) {
    network_resume();
    set_frozen(false);
}

static pid_t start_dump(pid_t inner, Error *error) {
    _cleanup_free_ char *tree = xasprintf("--tree=%d", inner);
    pid_t pid;
    int r;

    r = freeze_processes(error);
    if (r < 0)
        return r;

    r = restorable_check(inner, error);
    if (r < 0)
        return r;

    if (mkdir(IMAGES_PATH, 0700) < 0)
        return error_set(error, -errno, "its disk has no room for them: %m");

    sleepers_make_restartable();
    network_hush(false);
    pid = start_criu(ARGV("criu", "dump", tree, COMMON_ARGUMENTS, "--leave-running", "--network-lock=skip",
                          "--skip-in-flight", "--freeze-cgroup=" WORKLOAD_CGROUP_PATH, "--ghost-limit=2047M",
                          "--external=mnt[/dev]:dev", "--external=mnt[" JOBS_PATH "]:jobs"),
                     false);
    return pid < 0 ? error_set(error, -errno, "cannot start CRIU: %m") : pid;
}

pid_t checkpoint_begin(pid_t inner, Error *error) {
    pid_t pid;

    if (require_prepared(error) < 0)
        return -ENOSYS;

    pid = start_dump(inner, error);
    if (pid < 0) {
        let_run();
        checkpoint_remove();
    }
    return pid;
}

/* Freezing the disk writes all that is pending, and leaves it as an unmount would. */
int checkpoint_seal(uint64_t checkpoint, Error *error) {
    _cleanup_free_ char *text = xasprintf("%" PRIu64, checkpoint);
    int r;

    if (symlink(text, SEAL_PATH) < 0)
        return error_set(error, -errno, "its disk has no room for them: %m");

    r = call_disk(FIFREEZE);
    if (r < 0)
        return error_set(error, r, "cannot write them to its disk: %m");
    return 0;
}

void checkpoint_release(pid_t hook) {
    call_disk(FITHAW);
    break_seal();
    kill(hook, CRIU_HOOK_SIGNAL);
}

void checkpoint_end(int wait_status, Error *error) {
    call_disk(FITHAW);
    break_seal();
    let_run();
    checkpoint_remove();
    if (wait_status != 0 && isempty(error->message))
        explain_criu(wait_status, error);
}

void checkpoint_abandon(void) {
    if (!path_exists(IMAGES_PATH))
        return;

    kill(-1, SIGKILL);
    call_disk(FITHAW);
    checkpoint_remove();
}

static int take_seal(uint64_t checkpoint, Error *error) {
    _cleanup_free_ char *wanted = xasprintf("%" PRIu64, checkpoint);
    char found[32] = "";

    if (readlink(SEAL_PATH, found, sizeof(found) - 1) < 0 || !streq(found, wanted) || break_seal() < 0)
        return error_set(error, -ENOENT, "their checkpoint is not on the disk any more");
    return 0;
}

static pid_t run_restore(Error *error) {
    _cleanup_free_ char *text = NULL;
    int wait_status, r;
    uint64_t pid;

    wait_status = await_exit(
        start_criu(ARGV("criu", "restore", COMMON_ARGUMENTS, "--restore-detached", "--root=" ROOTFS_PATH,
                        "--pidfile=" PID_PATH, "--external=mnt[dev]:/dev", "--external=mnt[jobs]:" DISK_JOBS_PATH),
                   true));
    if (wait_status != 0)
        return explain_criu(wait_status, error);

    r = file_read_text(PID_PATH, KIB, &text, error);
    if (r < 0)
        return r;

    if (parse_uint(text_strip(text), &pid) < 0)
        return error_set(error, -EIO, "CRIU did not say which process it restored");
    return (pid_t)pid;
}

pid_t checkpoint_restore(uint64_t checkpoint, Error *error) {
    pid_t pid;
    int r;

    r = take_seal(checkpoint, error);
    if (r < 0)
        return r;

    r = require_prepared(error);
    if (r < 0)
        return r;

    network_hush(true);
    pid = run_restore(error);
    if (pid >= 0)
        return pid;

    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    network_resume();
    return pid;
}

int checkpoint_hook_main(void) {
    const char *action = text_or(getenv("CRTOOLS_SCRIPT_ACTION"), "");
    sigset_t release;
    int number;

    if (streq(action, "pre-resume")) {
        network_reset_outbound();
        network_resume();
    }
    if (!streq(action, "post-dump"))
        return EXIT_SUCCESS;

    sigemptyset(&release);
    sigaddset(&release, CRIU_HOOK_SIGNAL);
    sigprocmask(SIG_BLOCK, &release, NULL);
    return kill(1, CRIU_HOOK_SIGNAL) < 0 || sigwait(&release, &number) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
