#include "kernel-builds/triage/records.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel-builds/triage/by-version.h"
#include "kernel-builds/triage/cve-record.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/parallel.h"
#include "lib/base/text.h"

#define ENTRIES_MAX 2000000

/* What one file says. It is read apart from all others, so that many can be read at once. */
typedef struct Part {
    const char *path;
    Advisory *advisory; /* NULL for another CNA's record */
    usec_t time_usec;
} Part;

/* The parts so far. A .dyad file's ranges replace those of the JSON beside it, whichever came first. */
typedef struct Collection {
    Feed *feed;
    const Focus *focus;
    Map dyads; /* of Advisory, by id */
    uint64_t entries, unpacked_bytes, kept_bytes;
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

/* In the CNA's repository a rejected record still says PUBLISHED. Only its folder tells. */
static Advisory *advisory_of_file(const char *path) {
    _cleanup_free_ char *id = xstrndup(basename(path), cve_id_length(basename(path)));
    Advisory *advisory = advisory_new(id);

    advisory->rejected = is_filed_under(path, "rejected");
    return advisory;
}

/* `contents` is NULL, with the reason in `problem`, for a file that could not be read. */
static Advisory *read_part(const char *path, Buffer *contents, Error *problem) {
    _cleanup_(advisory_freep) Advisory *advisory = advisory_of_file(path);
    bool is_foreign = false;
    int r = -EBADMSG;

    if (contents) {
        char *text = text_skip_bom(contents->data);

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
    return TAKE_PTR(advisory);
}

/* The size of those parts of an advisory that a record can make large. */
static size_t kept_size(const Advisory *advisory) {
    size_t size = advisory->range_count * sizeof(Range) + strlen(text_or(advisory->names, ""));

    VECTOR_FOREACH(const char, file, &advisory->files)
        size += sizeof(file) + strlen(file);
    return size;
}

static int collect(Collection *collection, Part part, Error *error) {
    Feed *feed = collection->feed;
    Map *map = part.path && endswith(part.path, ".dyad") ? &collection->dyads : &feed->advisories;
    const Advisory *earlier = part.advisory ? map_get(map, part.advisory->id) : NULL;

    feed->as_of_usec = MAX(feed->as_of_usec, part.time_usec);

    /* A record that is filed as both published and rejected is not taken as rejected. */
    if (!part.advisory || (earlier && !earlier->rejected)) {
        advisory_free(part.advisory);
        return 0;
    }

    advisory_free(map_remove(map, part.advisory->id));
    map_put(map, part.advisory->id, part.advisory);
    if (map->count > FEED_RECORDS_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d records", FEED_RECORDS_MAX);

    collection->kept_bytes += kept_size(part.advisory);
    if (collection->kept_bytes > FEED_KEPT_SIZE_MAX)
        return error_set(error, -EINVAL, "its records come to more than the limit of %s",
                         FORMAT_SIZE(FEED_KEPT_SIZE_MAX));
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

static bool is_closed(const Advisory *dyad, const Focus *focus) {
    bool closed = focus && dyad && !dyad->defect;

    for (size_t i = 0; closed && i < focus->count; i++) {
        _cleanup_(judgement_done) Judgement judgement = judge_by_version(dyad, focus->versions[i]);

        closed = !verdict_is_open(judgement.verdict);
    }
    return closed;
}

/* Indented JSON has a closing brace at the start of a line only at its very end. */
static bool ends_whole(const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char tail[4] = "";

    return fd >= 0 && lseek(fd, -3, SEEK_END) > 0 && read(fd, tail, 3) == 3 && strstr(tail, "\n}");
}

static void read_file(const char *folder, Part *part, bool is_needed) {
    _cleanup_free_ char *path = path_join(folder, part->path);
    _cleanup_buffer_ Buffer contents = {0};
    struct stat status;
    Error problem;
    int r;

    if (!is_needed && ends_whole(path)) {
        part->advisory = advisory_of_file(part->path);
        return;
    }

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        r = error_set(&problem, -EINVAL, "it is not a file");
    else {
        part->time_usec = (usec_t)MAX(status.st_mtime, 0) * USEC_PER_SEC;
        r = file_read(path, RECORD_SIZE_MAX, &contents, &problem);
    }
    part->advisory = read_part(part->path, r < 0 ? NULL : &contents, &problem);
}

/* A record's two files, of which either may be missing. */
typedef struct Pair {
    Part dyad, json;
} Pair;

typedef struct Folder {
    const char *path;
    const Focus *focus;
    Pair *pairs;
    size_t count;
} Folder;

static void read_pair(size_t index, void *userdata) {
    const Folder *folder = userdata;
    Pair *pair = &folder->pairs[index];

    if (pair->dyad.path)
        read_file(folder->path, &pair->dyad, true);
    if (pair->json.path)
        read_file(folder->path, &pair->json, !is_closed(pair->dyad.advisory, folder->focus));
}

/* In a sorted list, a record's JSON follows its .dyad file. */
static void add_name(Folder *folder, const char *name) {
    Pair *last = folder->count > 0 ? &folder->pairs[folder->count - 1] : NULL;

    if (endswith(name, ".dyad"))
        ARRAY_APPEND(folder->pairs, folder->count)->dyad.path = name;
    else if (last && last->dyad.path && strncmp(last->dyad.path, name, strlen(name) - strlen("json")) == 0)
        last->json.path = name;
    else
        ARRAY_APPEND(folder->pairs, folder->count)->json.path = name;
}

static int read_folder(Collection *collection, const char *path, Error *error) {
    _cleanup_strings_ Vector names = {0};
    Folder folder = {.path = path, .focus = collection->focus};
    int r;

    r = folder_list_tree(path, ".git", &names, error);
    if (r < 0)
        return r;

    if (names.count > ENTRIES_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d files", ENTRIES_MAX);

    VECTOR_FOREACH(const char, name, &names)
        if (records_want_file(name))
            add_name(&folder, name);
    parallel_for(folder.count, read_pair, &folder);

    /* collect() takes each advisory, so go on after a failure, or the rest would leak. */
    ARRAY_FOREACH(pair, folder.pairs, folder.count) {
        int dyad_result = collect(collection, pair->dyad, error);
        int json_result = collect(collection, pair->json, error);

        r = MIN(r, MIN(dyad_result, json_result));
    }

    free(folder.pairs);
    return r;
}

static int read_entry(Collection *collection, Archive *archive, ArchiveEntry *entry, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    Part part = {.path = archive_entry_pathname(entry),
                 .time_usec = (usec_t)MAX(archive_entry_mtime(entry), 0) * USEC_PER_SEC};
    int r = archive_read_entry(archive, RECORD_SIZE_MAX, &contents, error);

    if (r < 0 && r != -EFBIG)
        return r;

    /* A zip file need not announce an entry's size, and may lie about it. */
    if (r < 0 || archive_entry_size(entry) < (la_int64_t)contents.size)
        collection->unpacked_bytes += r < 0 ? RECORD_SIZE_MAX : contents.size;

    part.advisory = read_part(part.path, r < 0 ? NULL : &contents, error);
    return collect(collection, part, error);
}

static int count_entry(Collection *collection, ArchiveEntry *entry, Error *error) {
    if (++collection->entries > ENTRIES_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d files", ENTRIES_MAX);

    /* Count the size that the entry announces, because even skipping an entry means decompressing it. */
    collection->unpacked_bytes += (uint64_t)MAX(archive_entry_size(entry), 0);
    if (collection->unpacked_bytes > FEED_UNPACKED_SIZE_MAX)
        return error_set(error, -EINVAL, "it unpacks to more than the limit of %s",
                         FORMAT_SIZE(FEED_UNPACKED_SIZE_MAX));

    return 0;
}

static int read_archive(Collection *collection, Archive *archive, bool is_nested, Error *error) {
    for (;;) {
        _cleanup_(archive_freep) Archive *inner = NULL;
        ArchiveEntry *entry;
        const char *name;
        int r;

        r = archive_next(archive, &entry, error);
        if (r <= 0)
            return r;

        r = count_entry(collection, entry, error);
        if (r < 0)
            return r;

        name = archive_entry_pathname(entry);
        if (records_want_file(name)) {
            r = read_entry(collection, archive, entry, error);
            if (r < 0)
                return r;

        } else if (!is_nested && endswith(name, ".zip")) {
            r = archive_open_entry(archive, &inner, error);
            if (r < 0)
                return r;

            r = read_archive(collection, inner, true, error);
            if (r < 0)
                return r;
        }
    }
}

static int read_archive_file(Collection *collection, const char *path, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    int r;

    r = archive_open(path, ARCHIVE_ANY, &archive, error);
    if (r < 0)
        return r;

    return read_archive(collection, archive, false, error);
}

int records_read(Feed *feed, const char *path, const Focus *focus, Error *error) {
    _cleanup_(collection_done) Collection collection = {.feed = feed, .focus = focus};
    int r;

    if (path_is_folder(path))
        r = read_folder(&collection, path, error);
    else
        r = read_archive_file(&collection, path, error);
    if (r < 0)
        return r;

    join_dyads(&collection);
    return 0;
}
