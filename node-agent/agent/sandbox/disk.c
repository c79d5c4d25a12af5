#include "node-agent/agent/sandbox/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"

char *disk_path(const char *id) {
    return xasprintf(DISKS_FOLDER "/%s.ext4", id);
}

int disk_create(const char *id, uint64_t size_mib, Error *error) {
    _cleanup_free_ char *path = disk_path(id);
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "XXXXXX", path);
    _cleanup_close_ int fd = mkostemp(partial, O_CLOEXEC);
    int r;

    if (fd < 0 || ftruncate(fd, (off_t)(size_mib * MIB)) < 0)
        return error_set(error, -errno, "cannot make its disk: %m");

    /* The file is all holes, which read as the zeros that mke2fs would otherwise write. */
    r = process_run(
        &(Process){
            .argv = ARGV("mke2fs", "-q", "-F", "-t", "ext4", "-b", "4096", "-m", "0", "-E",
                         "nodiscard,lazy_itable_init=1,lazy_journal_init=1", partial),
            .timeout_usec = 5 * USEC_PER_MINUTE,
        },
        error);
    if (r < 0)
        return error_prefix(error, r, "cannot make its disk");
    return file_commit(partial, path, error);
}

int disk_copy(const char *from_id, const char *id, Error *error) {
    _cleanup_free_ char *from = disk_path(from_id), *path = disk_path(id);
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "copy", path);
    int r;

    r = process_run(&(Process){.argv = ARGV("cp", "--reflink=auto", "--sparse=auto", from, partial)}, error);
    if (r < 0)
        return error_prefix(error, r, "cannot copy its original's disk");
    return file_commit(partial, path, error);
}

int disk_remove(const char *id, Error *error) {
    _cleanup_free_ char *path = disk_path(id), *console = console_path(id);
    int r;

    r = path_remove(console, error);
    if (r < 0)
        return r;

    return path_remove(path, error);
}

char *console_path(const char *id) {
    return xasprintf(DISKS_FOLDER "/%s.console", id);
}

void console_keep(const char *id, const char *text) {
    _cleanup_free_ char *path = console_path(id);

    file_write_text(path, text, 0600, NULL);
}

uint64_t disk_taken_bytes(const char *id) {
    _cleanup_free_ char *path = disk_path(id);
    struct stat status;

    return stat(path, &status) < 0 ? 0 : (uint64_t)status.st_blocks * DEV_BSIZE;
}
