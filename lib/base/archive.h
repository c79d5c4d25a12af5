/* Reading, unpacking and writing archives, over libarchive. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;

DEFINE_CLEANUP(Archive *, archive_free)
DEFINE_CLEANUP(ArchiveEntry *, archive_entry_free)

typedef enum ArchiveKind {
    ARCHIVE_PLAIN_TAR,   /* the least code that reads a file nobody has vouched for yet */
    ARCHIVE_TAR,         /* with any compression */
    ARCHIVE_ANY,         /* tar, ar or zip, with any compression */
    ARCHIVE_SINGLE_FILE, /* one file, compressed or not */
} ArchiveKind;

/* One that is still to be opened. */
Archive *archive_new_reader(ArchiveKind kind);

/* Damaged archives give -EBADMSG throughout. */
int archive_open(const char *path, ArchiveKind kind, Archive **ret, Error *error);

/* The current entry of `outer`, as a zip file. It must be freed before `outer` moves on. */
int archive_open_entry(Archive *outer, Archive **ret, Error *error);

/* The error for a read that libarchive has refused. */
int archive_damaged(Archive *archive, Error *error);

/* 1 with the next entry, or 0 at the end. A tar that lacks its end marker is damaged. */
int archive_next(Archive *archive, ArchiveEntry **ret, Error *error);

/* The current entry's contents. -EFBIG past `limit` bytes. */
int archive_read_entry(Archive *archive, size_t limit, Buffer *ret, Error *error);

/* Unpacks files, folders and links below `folder`, which none of them can escape, up to `limit` bytes. */
int archive_unpack(const char *path, const char *folder, uint64_t limit, Error *error);

/* Writes a compressed file out in full, up to `limit` bytes. */
int archive_decompress(const char *path, const char *target, uint64_t limit, Error *error);

/* Adds a file with fixed owner and time, so that equal contents give an equal archive. */
int archive_add(Archive *archive, const char *name, mode_t mode, const void *data, size_t size, Error *error);
int archive_add_dated(Archive *archive, const char *name, mode_t mode, time_t time, const void *data, size_t size,
                      Error *error);
