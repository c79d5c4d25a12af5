#include "lib/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define TAIL_SIZE (4 * KIB)
#define TAIL_LINES 5

int process_find(const char *name, char **ret, Error *error) {
    char folders[] = SYSTEM_PATH, *cursor = folders;

    for (const char *folder; (folder = strsep(&cursor, ":"));) {
        _cleanup_free_ char *path = strchr(name, '/') ? xstrdup(name) : path_join(folder, name);

        if (access(path, X_OK) == 0) {
            *ret = TAKE_PTR(path);
            return 0;
        }
    }
    return error_set(error, -ENOPKG, "the program %s is not installed", name);
}

void process_raise_file_limit(void) {
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return;

    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

void process_reset_signals(void) {
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void become(const Process *process, const char *path, char *const *environment, int output_fd) {
    int null_fd = open("/dev/null", O_RDONLY);

    process_reset_signals();
    prctl(PR_SET_PDEATHSIG, SIGTERM);

    if (null_fd >= 0 && dup2(null_fd, 0) == 0 && dup2(output_fd, 1) == 1 && dup2(output_fd, 2) == 2 &&
        (!process->folder || chdir(process->folder) == 0)) {
        closefrom(3);
        execve(path, (char *const *)process->argv, environment);
    }
    _exit(127);
}

static int pass_lines(const Process *process, Buffer *pending, const char *data, size_t size) {
    buffer_append_tail(pending, data, size);
    return buffer_take_lines(pending, process->on_line, process->userdata);
}

static int read_output(const Process *process, int fd, Buffer *tail) {
    _cleanup_buffer_ Buffer pending = BUFFER(64 * KIB);
    usec_t start = now_monotonic();

    for (;;) {
        char chunk[4 * KIB];
        ssize_t n;
        int r;

        if (process->timeout_usec > 0 && now_monotonic() - start > process->timeout_usec)
            return -ETIMEDOUT;
        if (process->cancelled && *process->cancelled)
            return -ECANCELED;
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 100) <= 0)
            continue;

        n = read(fd, chunk, sizeof(chunk));
        if (n <= 0)
            return n < 0 ? -errno : 0;

        buffer_append_tail(tail, chunk, (size_t)n);
        r = process->on_line ? pass_lines(process, &pending, chunk, (size_t)n) : 0;
        if (r < 0)
            return r;
    }
}

static int supervise(const Process *process, pid_t pid, int output_fd, Error *error) {
    _cleanup_buffer_ Buffer tail = BUFFER(TAIL_SIZE);
    _cleanup_free_ char *last_lines = NULL;
    int status = 0, r;

    r = read_output(process, output_fd, &tail);
    if (r < 0)
        kill(pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return error_set(error, -errno, "cannot wait for %s: %m", process->argv[0]);

    if (r == 0 && status == 0)
        return 0;

    last_lines = buffer_last_lines(&tail, TAIL_LINES);
    if (r == -ETIMEDOUT)
        return error_set(error, r, "%s did not finish in %s: %s", process->argv[0],
                         FORMAT_DURATION(process->timeout_usec), last_lines);
    return error_set(error, r < 0 ? r : -EPROTO, "%s failed: %s", process->argv[0], last_lines);
}

int process_run(const Process *process, Error *error) {
    _cleanup_strings_ Vector environment = {0};
    _cleanup_close_ int read_fd = -1, write_fd = -1;
    _cleanup_free_ char *path = NULL;
    int ends[2], r;
    pid_t pid;

    r = process_find(process->argv[0], &path, error);
    if (r < 0)
        return r;

    STRINGS_ADD(&environment, "PATH=" SYSTEM_PATH);
    STRINGS_ADD(&environment, "LC_ALL=C", "TZ=UTC");
    if (process->environment)
        strings_add_all(&environment, process->environment);

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, -errno, "cannot start %s: %m", path);
    read_fd = ends[0];
    write_fd = ends[1];

    pid = fork();
    if (pid < 0)
        return error_set(error, -errno, "cannot start %s: %m", path);
    if (pid == 0)
        become(process, path, process->keeps_environment ? environ : (char *const *)environment.items, write_fd);

    closep(&write_fd);
    return supervise(process, pid, read_fd, error);
}
