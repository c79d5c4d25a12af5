#include "lib/base/host.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

const char *host_boot_id(void) {
    static char id[40];
    _cleanup_free_ char *text = NULL;
    Error error;

    if (!isempty(id))
        return id;

    if (file_read_text("/proc/sys/kernel/random/boot_id", KIB, &text, &error) < 0) {
        log_error("%s", error.message);
        exit(EXIT_FAILURE);
    }
    STRING_COPY(id, text_strip(text));
    return id;
}

size_t host_cores(void) {
    static _Atomic size_t cores;

    if (cores == 0)
        cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return cores;
}

uint64_t filesystem_room(const char *path) {
    struct statvfs disk;
    uint64_t available;

    if (statvfs(path, &disk) < 0)
        return 0;

    available = disk.f_bavail * disk.f_frsize;
    return available - MIN(available, MIN(disk.f_blocks * disk.f_frsize / 20, 4 * GIB));
}
