/* What the fuzz targets share. Each aborts where a promise is broken. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define promise(condition) ((condition) ? (void)0 : abort())

/* For the readers that take a path. It holds these bytes until the next call. */
static inline const char *as_file(const uint8_t *data, size_t size) {
    static char *path;
    static int fd;

    if (!path) {
        fd = memfd_create("input", MFD_CLOEXEC);
        path = xasprintf("/proc/self/fd/%d", fd);
    }
    promise(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}
