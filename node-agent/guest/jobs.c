#include "node-agent/guest/jobs.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/activity.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/credentials.h"
#include "node-agent/guest/paths.h"
#include "node-agent/guest/supervisor.h"
#include "proto/guest-channel.h"

typedef struct Job {
    char *id, *command;
    pid_t pid; /* its supervisor's */
    usec_t deadline_usec;
    uint64_t oom_kills_before;
    bool awaited, timed_out;
    void (*on_end)(uint32_t exit_status);

    bool has_ended;  /* its command has, and the rest are leftovers */
    bool is_adopted; /* it is about those, so its status is written only when they end */
    uint32_t exit_status;
} Job;

static Vector running;

static char *job_path(const char *id, const char *part) {
    return xasprintf(JOBS_PATH "/%s.%s", id, part);
}

/* A probe or a hook runs again under its id, so the latest counts. */
static Job *find_job(const char *id) {
    for (size_t i = running.count; i-- > 0;)
        if (streq(((Job *)running.items[i])->id, id))
            return running.items[i];
    return NULL;
}

bool job_has_processes(const char *id) {
    return find_job(id);
}

static size_t count_jobs(bool have_ended) {
    size_t count = 0;

    VECTOR_FOREACH(const Job, job, &running)
        count += job->has_ended == have_ended;
    return count;
}

bool job_is_running(const char *id) {
    const Job *job = find_job(id);

    return job && (!job->has_ended || job->is_adopted);
}

static void remove_files(const char *id) {
    static const char *const parts[] = {"cut-off", "status", "stderr", "stdout"};

    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts)) {
        _cleanup_free_ char *path = job_path(id, *part);

        unlink(path);
    }
}

/* Removes at most one ended job's files, which is enough because it runs for each job that starts. */
static void forget_oldest(void) {
    _cleanup_strings_ Vector names = {0};
    const char *oldest = NULL;
    time_t oldest_time = 0;
    size_t count = 0;

    folder_list(JOBS_PATH, &names, NULL);
    VECTOR_FOREACH(char, name, &names) {
        _cleanup_free_ char *path = path_join(JOBS_PATH, name);
        struct stat status;

        if (!endswith(name, ".stdout") || stat(path, &status) < 0)
            continue;

        *strrchr(name, '.') = '\0';
        if (!job_has_processes(name) && (count++ == 0 || status.st_mtime < oldest_time)) {
            oldest = name;
            oldest_time = status.st_mtime;
        }
    }
    if (count >= JOBS_KEPT)
        remove_files(oldest);
}

static int create_file(const char *id, const char *part) {
    _cleanup_free_ char *path = job_path(id, part);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;
    return fd;
}

/* The status has its file from the start, because the job may use up the disk's inodes. */
static int create_files(const char *id, int *ret_stdout_fd, int *ret_stderr_fd) {
    _cleanup_close_ int status_fd = -1, stdout_fd = -1, stderr_fd = -1;

    status_fd = create_file(id, "status");
    stdout_fd = create_file(id, "stdout");
    stderr_fd = create_file(id, "stderr");
    if (status_fd < 0 || stdout_fd < 0 || stderr_fd < 0) {
        remove_files(id);
        return MIN(status_fd, MIN(stdout_fd, stderr_fd));
    }

    *ret_stdout_fd = TAKE_FD(stdout_fd);
    *ret_stderr_fd = TAKE_FD(stderr_fd);
    return 0;
}

int job_start(const char *id, const TaskSpec *spec, bool awaited, void (*on_end)(uint32_t exit_status), Error *error) {
    _cleanup_close_ int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC), stdout_fd = -1, stderr_fd = -1;
    usec_t deadline = spec->timeout_usec > 0 ? now_monotonic() + spec->timeout_usec : UINT64_MAX;
    pid_t pid;
    int r;

    if (awaited && count_jobs(false) >= TASKS_MAX)
        return error_set(error, -EBUSY, "%d detached commands are running, which is the limit", TASKS_MAX);

    remove_files(id);
    if (awaited)
        forget_oldest();

    r = create_files(id, &stdout_fd, &stderr_fd);
    if (r < 0 && awaited)
        return error_set(error, r, "cannot make its log on the sandbox's disk: %m");

    /* With the disk full, a job that nobody will ask about runs with no log. */
    if (r < 0) {
        stdout_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        stderr_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    }

    pid = supervisor_fork(stderr_fd);
    if (pid < 0)
        return error_set(error, -errno, "cannot start it: %m");
    if (pid == 0) {
        command_take_streams((int[]){null_fd, stdout_fd, stderr_fd}, -1, false);
        command_exec(spec, id);
    }

    vector_push(&running, xmemdup(
                              &(Job){
                                  .id = xstrdup(id),
                                  .command = command_describe(spec),
                                  .pid = pid,
                                  .oom_kills_before = activity_count_oom_kills(),
                                  .deadline_usec = deadline,
                                  .awaited = awaited,
                                  .on_end = on_end,
                              },
                              sizeof(Job)));
    return 0;
}

bool jobs_hold_drain(void) {
    VECTOR_FOREACH(const Job, job, &running)
        if (job->awaited)
            return true;
    return false;
}

void jobs_note_cut_off(void) {
    VECTOR_FOREACH(const Job, job, &running) {
        _cleanup_free_ char *path = job_path(job->id, "cut-off");

        if (job->awaited)
            mknod(path, S_IFREG | 0600, 0);
    }
}

/* The status is one less than its file's size, which changes at once and needs no room on a full disk. */
static void write_status(const Job *job) {
    _cleanup_free_ char *path = job_path(job->id, "status");

    if (truncate(path, (off_t)job->exit_status + 1) < 0)
        remove_files(job->id);
}

static void end_command(Job *job, uint32_t exit_status) {
    job->exit_status = job->timed_out ? TASK_TIMED_OUT_STATUS : exit_status;
    if (command_ran_out_of_memory(job->exit_status, job->oom_kills_before))
        job->exit_status |= JOB_OUT_OF_MEMORY;

    job->has_ended = true;
    job->awaited = false;
    job->deadline_usec = UINT64_MAX;
    if (count_jobs(true) > TASK_LEFTOVERS_MAX)
        credentials_end(job->id);
    if (!job->is_adopted)
        write_status(job);
    if (job->on_end)
        job->on_end(job->exit_status);
}

static void remove_job(Job *job) {
    vector_remove(&running, job);
    if (job->is_adopted)
        write_status(job);
    if (!job_has_processes(job->id))
        credentials_end(job->id);

    free(job->command);
    free(job->id);
    free(job);
}

void jobs_note_end(pid_t supervisor, uint32_t exit_status, bool leaves_processes) {
    VECTOR_FOREACH(Job, job, &running) {
        if (job->pid != supervisor)
            continue;

        if (!job->has_ended)
            end_command(job, exit_status);
        if (!leaves_processes)
            remove_job(job);
        return;
    }
}

void jobs_look_for_leftovers(void) {
    VECTOR_FOREACH(const Job, job, &running)
        if (job->has_ended)
            supervisor_nudge(job->pid);
}

void job_adopt(const char *id, const char *command, pid_t supervisor, const uint32_t *exit_status) {
    _cleanup_close_ int stdout_fd = -1, stderr_fd = -1;
    Job *job = new0(Job);

    forget_oldest();
    create_files(id, &stdout_fd, &stderr_fd);

    *job = (Job){
        .id = xstrdup(id),
        .command = xstrdup(command),
        .pid = supervisor,
        .deadline_usec = UINT64_MAX,
        .oom_kills_before = activity_oom_kills(),
        .awaited = true,
        .is_adopted = exit_status != NULL,
    };
    vector_push(&running, job);
    if (exit_status)
        end_command(job, *exit_status);
}

/* What a full disk does not take is dropped, because the writer must not be held up for ever. */
static _Noreturn void copy_to_log(const char *id, const int fds[2]) {
    struct pollfd streams[] = {{.fd = dup2(fds[0], 1), .events = POLLIN}, {.fd = dup2(fds[1], 2), .events = POLLIN}};
    static char chunk[64 * KIB];
    int logs[2];

    closefrom(3);
    logs[0] = create_file(id, "stdout");
    logs[1] = create_file(id, "stderr");

    while ((streams[0].fd >= 0 || streams[1].fd >= 0) && (poll(streams, ELEMENTSOF(streams), -1) > 0 || errno == EINTR))
        for (size_t i = 0; i < ELEMENTSOF(streams); i++) {
            ssize_t n = read(streams[i].fd, chunk, sizeof(chunk));

            if (n > 0)
                write_all(logs[i], chunk, (size_t)n);
            else if (n == 0 || errno != EAGAIN)
                streams[i].fd = -1;
        }
    _exit(EXIT_SUCCESS);
}

void job_adopt_streams(const char *id, const int fds[2]) {
    if ((fds[0] >= 0 || fds[1] >= 0) && fork() == 0)
        copy_to_log(id, fds);
}

void jobs_describe(json_t *list) {
    VECTOR_FOREACH(const Job, job, &running)
        json_array_append_new(list, JSON_OBJECT({"task", json_text(job->id)},
                                                {"state", json_text(job->has_ended ? "background" : "detached")},
                                                {"command", json_text(job->command)}));
}

usec_t jobs_enforce_deadlines(usec_t now) {
    usec_t next = UINT64_MAX;

    VECTOR_FOREACH(Job, job, &running)
        if (now < job->deadline_usec)
            next = MIN(next, job->deadline_usec);
        else if (!TAKE_VALUE(job->timed_out, true))
            supervisor_kill_all(job->pid);
    return next;
}

/* Negative while it has none. Refit 0.1.0 kept it as a link's text. */
static int read_status(const char *path) {
    char text[8] = "";
    struct stat file;
    uint64_t status;

    if (readlink(path, text, sizeof(text) - 1) >= 0 && parse_uint(text, &status) >= 0)
        return (int)MIN(status, 255);
    return lstat(path, &file) < 0 ? -1 : (int)MIN(file.st_size - 1, JOB_OUT_OF_MEMORY | 255);
}

static int follow(const TaskSpec *spec, const char *stdout_path, Error *error) {
    _cleanup_free_ char *stderr_path = job_path(spec->target, "stderr"), *mark = job_path(spec->target, "cut-off");
    _cleanup_free_ char *status_path = job_path(spec->target, "status");
    _cleanup_close_ int out = open(stdout_path, O_RDONLY), err = open(stderr_path, O_RDONLY), changes = inotify_init();
    bool shows_output = spec->kind != TASK_SPEC__KIND__WAIT;

    inotify_add_watch(changes, JOBS_PATH, IN_DELETE | (shows_output ? IN_MODIFY : 0));
    inotify_add_watch(changes, status_path, IN_MODIFY | IN_DONT_FOLLOW);
    for (;;) {
        int status = read_status(status_path);
        char events[4 * KIB];

        if (shows_output && (fd_copy(out, STDOUT_FILENO) < 0 || (err >= 0 && fd_copy(err, STDERR_FILENO) < 0)))
            return error_set(error, -EIO, "cannot read its log");
        if (status >= 0)
            return status;
        if (spec->kind == TASK_SPEC__KIND__LOGS)
            return error_set(error, job_is_running(spec->target) ? -EINPROGRESS : -EINTR, "it has no exit status");
        if (!job_is_running(spec->target) || !path_exists(stdout_path))
            return error_set(error, -ECANCELED, "%s", path_exists(mark) ? TASK_CUT_OFF_TEXT : TASK_INTERRUPTED_TEXT);
        if (read(changes, events, sizeof(events)) < 0)
            return error_set(error, -errno, "cannot wait for it: %m");
    }
}

int job_serve(const TaskSpec *spec, Error *error) {
    _cleanup_free_ char *stdout_path = job_path(spec->target, "stdout");
    const Job *job = find_job(spec->target);

    if (!job && !path_exists(stdout_path))
        return error_set(error, -ESRCH, "the sandbox has no task %s", spec->target);
    if (spec->kind != TASK_SPEC__KIND__SIGNAL)
        return follow(spec, stdout_path, error);

    if (job)
        supervisor_signal(job->pid, (int)spec->number);
    return 0;
}
