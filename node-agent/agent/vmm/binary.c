#include "node-agent/agent/vmm/binary.h"

#include "lib/base/process.h"
#include "lib/base/text.h"

#define VERSION_TIMEOUT_USEC (5 * USEC_PER_SEC)

typedef struct Examination {
    VmmBinary *binary;
    struct stat status;
    Digest digest;
    char version[128];
} Examination;

static int take_first_line(const char *line, void *userdata) {
    Examination *examination = userdata;

    if (isempty(examination->version))
        STRING_COPY(examination->version, line);
    return 0;
}

static void examine(void *job) {
    Examination *examination = job;
    const char *path = examination->binary->path;
    const Process process = {ARGV(path, "--version"), .timeout_usec = VERSION_TIMEOUT_USEC, take_first_line,
                             examination};

    /* One that only root may read is told from the next by its date. */
    if (digest_of_file(path, &examination->digest, NULL) < 0)
        examination->digest = digest_of(&examination->status.st_mtim, sizeof(struct timespec));
    if (process_run(&process, NULL) < 0)
        examination->version[0] = '\0';
}

static void finish(void *job) {
    _cleanup_free_ Examination *examination = job;
    VmmBinary *binary = examination->binary;

    binary->is_busy = false;
    binary->examined = examination->status;
    binary->digest = examination->digest;
    STRING_COPY(binary->version, text_disarm(examination->version));
    binary->on_change(binary->userdata);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* A file that is missing is left for the boot to report. */
bool vmm_binary_is_known(VmmBinary *binary) {
    struct stat status;

    if (!binary->is_busy && stat(binary->path, &status) == 0 && !is_same_file(&status, &binary->examined)) {
        binary->is_busy = true;
        worker_submit(binary->worker, examine, finish, xmemdup(&(Examination){binary, status}, sizeof(Examination)));
    }
    return !binary->is_busy;
}
