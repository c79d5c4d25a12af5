#include "kernel-builds/evidence/compressed-file.h"

#include "lib/base/archive.h"

#define TEXT_SIZE_MAX (64 * MIB)

int compressed_file_read(const char *path, Buffer *ret, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    ArchiveEntry *entry;
    int r;

    r = archive_open(path, ARCHIVE_SINGLE_FILE, &archive, error);
    if (r < 0)
        return r;

    r = archive_next(archive, &entry, error);
    if (r < 0)
        return r;

    return archive_read_entry(archive, TEXT_SIZE_MAX, ret, error);
}
