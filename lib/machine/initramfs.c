#include "lib/machine/initramfs.h"

#include "lib/base/archive.h"
#include "lib/base/file.h"

#define INIT_SIZE_MAX (16 * MIB)

int initramfs_make(const char *init_path, Buffer *ret, Error *error) {
    _cleanup_buffer_ Buffer init = {0}, cpio = {0};
    _cleanup_(archive_freep) Archive *archive = must(archive_write_new());
    int r;

    r = file_read(init_path, INIT_SIZE_MAX, &init, error);
    if (r < 0)
        return r;

    cpio.capacity = cpio.limit = init.size + 16 * KIB;
    cpio.data = xcalloc(1, cpio.capacity);
    archive_write_set_format_cpio_newc(archive);
    archive_write_open_memory(archive, cpio.data, cpio.capacity - 1, &cpio.size);

    r = archive_add(archive, "init", 0755, init.data, init.size, error);
    if (r < 0)
        return r;

    if (archive_write_close(archive) != ARCHIVE_OK)
        return error_set(error, -EIO, "cannot make the initramfs: %s", archive_error_string(archive));

    *ret = TAKE_STRUCT(cpio);
    return 0;
}
