#include "lib/machine/initramfs.h"

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/machine/boot.h"

#define PART_SIZE_MAX (16 * MIB)
#define HEADERS_SIZE (16 * KIB)
#define HOST_ROOTS_PATH "/etc/ssl/certs/ca-certificates.crt"

static int add_part(Archive *archive, const char *name, mode_t mode, const char *path, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    int r;

    r = file_read(path, PART_SIZE_MAX, &contents, error);
    if (r < 0)
        return r;

    return archive_add(archive, name + strlen("/"), mode, contents.data, contents.size, error);
}

static la_ssize_t append(Archive *archive, void *buffer, const void *data, size_t size) {
    return buffer_append(buffer, data, size) < 0 ? -1 : (la_ssize_t)size;
}

int initramfs_make(Buffer *ret, Error *error) {
    _cleanup_free_ char *init = path_of_sibling_program(INIT_PROGRAM), *criu = path_of_sibling_program(CRIU_PROGRAM);
    _cleanup_buffer_ Buffer cpio = BUFFER(3 * PART_SIZE_MAX + HEADERS_SIZE);
    _cleanup_(archive_freep) Archive *archive = must(archive_write_new());
    int r;

    archive_write_set_format_cpio_newc(archive);
    archive_write_open(archive, &cpio, NULL, append, NULL);

    r = add_part(archive, INITRAMFS_INIT, 0755, init, error);
    if (r < 0)
        return r;

    r = add_part(archive, INITRAMFS_CRIU, 0755, criu, error);
    if (r < 0)
        return r;

    r = add_part(archive, INITRAMFS_PUBLIC_ROOTS, 0644, HOST_ROOTS_PATH, error);
    if (r < 0)
        return r;

    if (archive_write_close(archive) != ARCHIVE_OK)
        return error_set(error, -EIO, "cannot make the initramfs: %s", archive_error_string(archive));

    *ret = TAKE_STRUCT(cpio);
    return 0;
}
