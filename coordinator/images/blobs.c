#include "coordinator/images/blobs.h"

#include <unistd.h>

#include "coordinator/images/survey.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define JSON_SIZE_MAX (4 * MIB)

static int copy_contents(Blobs *blobs, Archive *archive, Blob *blob, uint64_t size_max, Error *error) {
    Hasher hasher = hasher_start();
    char chunk[64 * KIB];
    la_ssize_t n;
    int r;

    while ((n = archive_read_data(archive, chunk, sizeof(chunk))) > 0) {
        blobs->size += (uint64_t)n;
        if (blobs->size > size_max)
            return error_set(error, -EFBIG, "its layers take more than the %s that the quota for images has left",
                             FORMAT_SIZE(size_max));

        hasher_add(&hasher, chunk, (size_t)n);
        r = write_all(blobs->fd, chunk, (size_t)n);
        if (r < 0)
            return error_set(error, -EIO, "cannot keep its layers: %s", strerror(-r));
    }
    if (n < 0) {
        archive_damaged(archive, error);
        return -EINVAL;
    }

    blob->size = blobs->size - blob->offset;
    blob->digest = hasher_finish(&hasher);
    map_put(&blobs->by_digest, blob->digest.hex, blob);
    return 0;
}

static const char *strip_top(const char *name, const char *top) {
    const char *plain = tar_plain_name(name), *rest = isempty(top) ? NULL : startswith(plain, top);

    return rest && rest[0] == '/' ? rest + 1 : plain;
}

/* Where an image has a layer twice, Docker and podman link to it from a folder beside it, as "../NAME". */
static int add_blob(Blobs *blobs, Archive *archive, ArchiveEntry *entry, const char *top, uint64_t size_max,
                    Error *error) {
    const char *name = strip_top(archive_entry_pathname(entry), top), *target = archive_entry_symlink(entry);
    Blob *blob;

    if (map_get(&blobs->by_name, name))
        return error_set(error, -EINVAL, "it has \"%.200s\" twice", name);
    if (blobs->by_name.count == BLOBS_MAX || strlen(name) >= PATH_MAX)
        return error_set(error, -EINVAL, "it has more than the limit of %d files, or a name that is too long",
                         BLOBS_MAX);

    blob = new0(Blob);
    *blob = (Blob){.name = xstrdup(name), .offset = blobs->size};
    map_put(&blobs->by_name, blob->name, blob);

    if (target)
        blob->same_as = xstrndup(text_or(startswith(target, "../"), target), PATH_MAX);
    else if (archive_entry_hardlink(entry))
        blob->same_as = xstrndup(strip_top(archive_entry_hardlink(entry), top), PATH_MAX);
    return blob->same_as ? 0 : copy_contents(blobs, archive, blob, size_max, error);
}

int blobs_read(Blobs *blobs, Archive *archive, const char *top, uint64_t size_max, Error *error) {
    ArchiveEntry *entry;
    int r;

    while ((r = archive_next(archive, &entry, error)) > 0) {
        if (archive_entry_filetype(entry) == AE_IFDIR)
            continue;

        r = add_blob(blobs, archive, entry, top, size_max, error);
        if (r < 0)
            return r;
    }
    return r < 0 ? -EINVAL : 0;
}

void blobs_done(Blobs *blobs) {
    MAP_FOREACH(Blob, blob, &blobs->by_name) {
        free(blob->name);
        free(blob->same_as);
    }
    map_done(&blobs->by_digest);
    map_free_values(&blobs->by_name);
}

const Blob *blobs_find_name(const Blobs *blobs, const char *name) {
    const Blob *blob = map_get(&blobs->by_name, tar_plain_name(name));

    if (blob && blob->same_as)
        blob = map_get(&blobs->by_name, blob->same_as);
    return blob && !blob->same_as ? blob : NULL;
}

const Blob *blobs_find_digest(const Blobs *blobs, const char *digest) {
    return map_get(&blobs->by_digest, text_or(startswith(digest, "sha256:"), ""));
}

int blob_read_json(const Blobs *blobs, const Blob *blob, json_t **ret, Error *error) {
    _cleanup_free_ char *text = NULL;

    if (blob->size > JSON_SIZE_MAX)
        return error_set(error, -EINVAL, "its %.200s is larger than the limit of %s", blob->name,
                         FORMAT_SIZE(JSON_SIZE_MAX));

    text = xcalloc(1, blob->size + 1);
    if (pread(blobs->fd, text, blob->size, (off_t)blob->offset) != (ssize_t)blob->size)
        return error_set(error, -EIO, "cannot read %.200s again", blob->name);
    return json_parse(blob->name, text, blob->size, ret, error) < 0 ? -EINVAL : 0;
}

static la_ssize_t read_packed(Archive *archive, void *userdata, const void **ret_data) {
    LayerReader *reader = userdata;
    ssize_t n = pread(reader->fd, reader->chunk, MIN(sizeof(reader->chunk), reader->end - reader->offset),
                      (off_t)reader->offset);

    reader->offset += (uint64_t)MAX(n, 0);
    *ret_data = reader->chunk;
    return n;
}

static la_ssize_t read_unpacked(Archive *archive, void *userdata, const void **ret_data) {
    LayerReader *reader = userdata;
    la_int64_t offset;
    size_t size = 0;
    int r = reader->is_empty ? ARCHIVE_EOF : archive_read_data_block(reader->packed, ret_data, &size, &offset);

    if (r == ARCHIVE_EOF) {
        reader->is_empty = true;
        return 0;
    }

    reader->unpacked += size;
    if (r < ARCHIVE_WARN || reader->unpacked > reader->unpacked_max) {
        archive_set_error(archive, EIO, "%s",
                          text_or(archive_error_string(reader->packed), "it unpacks to more than there is room for"));
        return ARCHIVE_FATAL;
    }

    hasher_add(&reader->hasher, *ret_data, size);
    return (la_ssize_t)size;
}

int layer_open(LayerReader *reader, const Blobs *blobs, const Blob *blob, Error *error) {
    ArchiveEntry *entry;
    int r;

    reader->fd = blobs->fd;
    reader->offset = blob->offset;
    reader->end = blob->offset + blob->size;
    reader->hasher = hasher_start();
    reader->packed = archive_new_reader(ARCHIVE_SINGLE_FILE);
    reader->tar = archive_new_reader(ARCHIVE_PLAIN_TAR);
    archive_read_support_format_empty(reader->packed);
    archive_read_support_format_empty(reader->tar);

    r = archive_read_open(reader->packed, reader, NULL, read_packed, NULL);
    if (r == ARCHIVE_OK)
        r = archive_read_next_header(reader->packed, &entry);
    if (r < ARCHIVE_WARN)
        return archive_damaged(reader->packed, error);

    reader->is_empty = r == ARCHIVE_EOF;
    if (archive_read_open(reader->tar, reader, NULL, read_unpacked, NULL) != ARCHIVE_OK)
        return error_set(error, -EINVAL, "it is not a tar, plain or compressed (%s)",
                         text_or(archive_error_string(reader->tar), "it is unreadable"));
    return 0;
}

int layer_finish(LayerReader *reader, Digest *ret, Error *error) {
    const void *data;
    la_ssize_t n;

    while ((n = read_unpacked(reader->tar, reader, &data)) > 0)
        continue;
    if (n < 0)
        return archive_damaged(reader->tar, error);

    *ret = hasher_finish(&reader->hasher);
    return 0;
}

void layer_close(LayerReader *reader) {
    archive_freep(&reader->tar);
    archive_freep(&reader->packed);
}
