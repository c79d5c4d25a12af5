/* Stepping through an archive. It is apart from archive.c so that refit-init, which is static, links
 * no decompressor. */
#include "lib/base/archive.h"

#include "lib/base/text.h"

#define TAR_BLOCK_SIZE 512

int archive_damaged(Archive *archive, Error *error) {
    return error_set(error, -EBADMSG, "the archive is damaged or cut short (%s)",
                     text_or(archive_error_string(archive), "it ends early"));
}

/* libarchive also reports the end of a tar whose bytes just stop between two entries. A whole one ends with blocks of
 * zeros, which it reads in place of a header. */
static int check_end(Archive *archive, Error *error) {
    bool is_tar = (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;

    if (is_tar && archive_filter_bytes(archive, 0) - archive_read_header_position(archive) < TAR_BLOCK_SIZE)
        return error_set(error, -EBADMSG, "the archive is cut short (the tar lacks its end marker)");
    return 0;
}

int archive_next(Archive *archive, ArchiveEntry **ret, Error *error) {
    int r = archive_read_next_header(archive, ret);

    if (r == ARCHIVE_EOF)
        return check_end(archive, error);

    /* A warning is about a name outside the locale's character set, and its bytes are kept. */
    if ((r != ARCHIVE_OK && r != ARCHIVE_WARN) || !archive_entry_pathname(*ret))
        return archive_damaged(archive, error);
    return 1;
}
