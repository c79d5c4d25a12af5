#include "kernel-builds/triage/records.h"

#include <sys/stat.h>

#include "common/archive.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/text.h"
#include "common/utf16.h"
#include "kernel-builds/triage/cve-record.h"

#define ENTRIES_MAX 5000000
#define BATCH_SIZE 2048

/* What one file says. It is read apart from all others, so that many can be read at once. */
typedef struct Part {
    const char *path;
    Advisory *advisory; /* NULL for another CNA's record */
    usec_t time_usec;
} Part;

/* The parts so far. A .dyad file's ranges replace those of the JSON beside it, whichever came first. */
typedef struct Collection {
    Feed *feed;
    Map dyads; /* of Advisory, by id */
    size_t entries;
} Collection;

static void collection_done(Collection *collection) {
    MAP_FOREACH(Advisory, dyad, &collection->dyads)
        advisory_free(dyad);
    map_done(&collection->dyads);
}

/* Whether the file is in a folder of this name, or in a year's folder within one. */
static bool is_filed_under(const char *path, const char *name) {
    _cleanup_free_ char *folder = xstrndup(path, (size_t)(MAX(basename(path) - 1, path) - path));

    if (consists_of(basename(folder), "0123456789") && strchr(folder, '/'))
        *strrchr(folder, '/') = '\0';
    return streq(basename(folder), name);
}

bool records_want_file(const char *path) {
    const char *name = basename(path), *extension = name + cve_id_length(name);

    /* The CNA's repository also holds its tools, with their test data. */
    return extension != name && (streq(extension, ".json") || streq(extension, ".dyad")) &&
           !strstr(path, "cve/testing/") && !strstr(path, "tools/");
}

/* `contents` is NULL, with the reason in `problem`, for a file that could not be read. */
static Advisory *read_part(const char *path, Buffer *contents, Error *problem) {
    _cleanup_free_ char *id = xstrndup(basename(path), cve_id_length(basename(path)));
    _cleanup_(advisory_freep) Advisory *advisory = advisory_new(id);
    bool is_foreign = false;
    int r = -EBADMSG;

    if (contents) {
        char *text;

        text_convert_utf16(contents);
        text = text_skip_bom(contents->data);
        if (strlen(contents->data) != contents->size)
            r = error_set(problem, -EBADMSG, "it is not text");
        else if (endswith(path, ".dyad"))
            r = advisory_read_dyad(advisory, text, problem);
        else
            r = cve_record_read(advisory, text, strlen(text), &is_foreign, problem);
    }

    if (is_foreign && !is_filed_under(path, "published") && !is_filed_under(path, "rejected"))
        return NULL;
    if (r < 0)
        advisory->defect = xasprintf("%s cannot be read: %s", basename(path), problem->message);
    else if (is_foreign)
        advisory->defect = xasprintf("%s names another CNA than the kernel's", basename(path));

    /* In the CNA's repository a rejected record still says PUBLISHED. Only its folder tells. */
    advisory->rejected |= is_filed_under(path, "rejected");
    return TAKE_PTR(advisory);
}

static int collect(Collection *collection, Part part, Error *error) {
    Feed *feed = collection->feed;
    Map *map = endswith(part.path, ".dyad") ? &collection->dyads : &feed->advisories;
    const Advisory *twin = part.advisory ? map_get(map, part.advisory->id) : NULL;

    feed->as_of_usec = MAX(feed->as_of_usec, part.time_usec);

    /* A record that is filed as both published and rejected is not taken as rejected. */
    if (!part.advisory || (twin && !twin->rejected)) {
        advisory_free(part.advisory);
        return 0;
    }

    advisory_free(map_remove(map, part.advisory->id));
    map_put(map, part.advisory->id, part.advisory);
    if (map->count > FEED_RECORDS_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d records", FEED_RECORDS_MAX);
    return 0;
}

static void join_dyads(Collection *collection) {
    MAP_FOREACH(Advisory, dyad, &collection->dyads) {
        Advisory *advisory = map_get(&collection->feed->advisories, dyad->id);

        if (!advisory) {
            advisory = advisory_copy(dyad);
            map_put(&collection->feed->advisories, advisory->id, advisory);
        } else if (dyad->defect)
            string_replace(&advisory->defect, dyad->defect);
        else if (dyad->range_count > 0) {
            free(advisory->ranges);
            advisory->ranges = TAKE_PTR(dyad->ranges);
            advisory->range_count = TAKE_VALUE(dyad->range_count, 0);
        }
    }
}

typedef struct Batch {
    const char *folder;
    Part parts[BATCH_SIZE];
    size_t count;
} Batch;

static void read_batch_file(size_t index, void *userdata) {
    Batch *batch = userdata;
    Part *part = &batch->parts[index];
    _cleanup_free_ char *path = path_join(batch->folder, part->path);
    _cleanup_buffer_ Buffer contents = {0};
    struct stat status;
    Error problem;
    int r;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        r = error_set(&problem, -EINVAL, "it is not a file");
    else {
        part->time_usec = (usec_t)MAX(status.st_mtime, 0) * USEC_PER_SEC;
        r = file_read(path, RECORD_SIZE_MAX, &contents, &problem);
    }
    part->advisory = read_part(part->path, r < 0 ? NULL : &contents, &problem);
}

static int read_folder(Collection *collection, const char *folder, Error *error) {
    _cleanup_free_ Batch *batch = new0(Batch);
    _cleanup_strings_ Vector names = {0};
    int r = folder_list_tree(folder, ".git", &names, error);

    batch->folder = folder;
    for (size_t next = 0; r >= 0 && next < names.count;) {
        for (batch->count = 0; batch->count < BATCH_SIZE && next < names.count; next++)
            if (records_want_file(names.items[next]))
                batch->parts[batch->count++] = (Part){names.items[next]};

        parallel_for(batch->count, read_batch_file, batch);
        ARRAY_FOREACH(part, batch->parts, batch->count)
            r = collect(collection, *part, error) ?: r;
    }
    return r;
}

static int read_entry(Collection *collection, Archive *archive, ArchiveEntry *entry, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    Part part = {archive_entry_pathname(entry), .time_usec = (usec_t)MAX(archive_entry_mtime(entry), 0) * USEC_PER_SEC};
    int r = archive_read_entry(archive, RECORD_SIZE_MAX, &contents, error);

    if (r < 0 && r != -EFBIG)
        return r;

    part.advisory = read_part(part.path, r < 0 ? NULL : &contents, error);
    return collect(collection, part, error);
}

static int read_archive(Collection *collection, Archive *archive, bool is_nested, Error *error) {
    ArchiveEntry *entry;
    int r = 0;

    while (r >= 0 && (r = archive_next(archive, &entry, error)) > 0) {
        _cleanup_(archive_freep) Archive *inner = NULL;
        const char *name = archive_entry_pathname(entry);

        if (++collection->entries > ENTRIES_MAX)
            return error_set(error, -EINVAL, "it holds more than the limit of %d files", ENTRIES_MAX);
        if (archive_filter_bytes(archive, 0) > (la_int64_t)FEED_UNPACKED_SIZE_MAX)
            return error_set(error, -EINVAL, "it unpacks to more than the limit of %s",
                             FORMAT_SIZE(FEED_UNPACKED_SIZE_MAX));

        if (records_want_file(name))
            r = read_entry(collection, archive, entry, error);
        else if (!is_nested && endswith(name, ".zip") && (r = archive_open_entry(archive, &inner, error)) >= 0)
            r = read_archive(collection, inner, true, error);
    }
    return r;
}

int records_read(Feed *feed, const char *path, Error *error) {
    _cleanup_(collection_done) Collection collection = {feed};
    _cleanup_(archive_freep) Archive *archive = NULL;
    int r;

    if (path_is_folder(path))
        r = read_folder(&collection, path, error);
    else if ((r = archive_open(path, ARCHIVE_ANY, &archive, error)) >= 0)
        r = read_archive(&collection, archive, false, error);

    join_dyads(&collection);
    return r;
}
