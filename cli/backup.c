/* refit backup. */
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/remote.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

typedef struct BackupFile {
    int fd;
    uint64_t size;
    Hasher hasher;
} BackupFile;

static int write_piece(const void *data, size_t size, void *userdata) {
    BackupFile *file = userdata;

    file->size += size;
    hasher_add(&file->hasher, data, size);
    return write_all(file->fd, data, size);
}

static int run_backup(Invocation *invocation) {
    const char *path = operand(invocation, 0);
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "XXXXXX", path);
    _cleanup_close_ int fd = -1;
    _cleanup_json_ json_t *result = NULL;
    BackupFile file = {.hasher = hasher_start()};
    Error *error = invocation->error;
    struct stat status;
    int r;

    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s is not a file", path);

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    file.fd = fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);

    r = api_call(&invocation->api,
                 (HttpCall){.url = "/v1/backup", .on_data = write_piece, .userdata = &file, .is_patient = true}, NULL,
                 error);
    if (r < 0)
        return r;

    r = file_commit(partial, path, error);
    if (r < 0)
        return r;

    result = JSON_OBJECT({"file", json_text(path)}, {"size", json_count(file.size)},
                         {"sha256", json_text(hasher_finish(&file.hasher).hex)});
    return print_outcome(invocation->json, result, "Wrote %s (%s). It holds the fleet's keys, so keep it secret.", path,
                         FORMAT_SIZE(file.size));
}

const Command backup_commands[] = {
    {
        .name = "backup",
        .operands = "FILE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Save the coordinator's database, keys, kernels, images and feeds, while it runs",
        .example = "refit backup refit-backup.tar.zst",
        .run = run_backup,
    },
    {0},
};
