#include "node-agent/agent/vmm/binary.h"

#include "lib/base/process.h"
#include "lib/base/text.h"

#define VERSION_TIMEOUT_USEC (5 * USEC_PER_SEC)

typedef struct InspectJob {
    VmmBinary *binary;
    struct stat status;
    Digest digest;
    char version[128];
} InspectJob;

static int take_first_line(const char *line, void *userdata) {
    InspectJob *inspect_job = userdata;

    if (isempty(inspect_job->version))
        STRING_COPY(inspect_job->version, line);
    return 0;
}

static void inspect(void *job) {
    InspectJob *inspect_job = job;
    const char *path = inspect_job->binary->path;
    const Process process = {
        .argv = ARGV(path, "--version"),
        .timeout_usec = VERSION_TIMEOUT_USEC,
        .on_line = take_first_line,
        .userdata = inspect_job,
    };

    /* If only root may read the program, its modification time stands in for its contents. */
    if (digest_of_file(path, &inspect_job->digest, NULL) < 0)
        inspect_job->digest = digest_of(&inspect_job->status.st_mtim, sizeof(struct timespec));
    if (process_run(&process, NULL) < 0)
        inspect_job->version[0] = '\0';
}

static void finish(void *job) {
    _cleanup_free_ InspectJob *inspect_job = job;
    VmmBinary *binary = inspect_job->binary;

    binary->is_busy = false;
    binary->inspected = inspect_job->status;
    binary->digest = inspect_job->digest;
    STRING_COPY(binary->version, text_disarm(inspect_job->version));
    binary->on_change(binary->userdata);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* A file that is missing is left for the boot to report. */
bool vmm_binary_is_known(VmmBinary *binary) {
    struct stat status;

    if (!binary->is_busy && stat(binary->path, &status) == 0 && !is_same_file(&status, &binary->inspected)) {
        binary->is_busy = true;
        worker_submit(binary->worker, inspect, finish,
                      xmemdup(&(InspectJob){.binary = binary, .status = status}, sizeof(InspectJob)));
    }
    return !binary->is_busy;
}
