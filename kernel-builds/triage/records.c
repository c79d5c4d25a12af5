#include "kernel-builds/triage/records.h"

#include "common/archive.h"
#include "common/file.h"
#include "common/text.h"

#define ENTRIES_MAX 5000000

static bool is_below(const char *path, const char *folder) {
    const char *found = strstr(path, folder);

    return found && (found == path || found[-1] == '/');
}

bool records_want_file(const char *path) {
    const char *name = basename(path), *extension = name + cve_id_length(name);

    return extension != name && (streq(extension, ".json") || streq(extension, ".dyad")) &&
           (is_below(path, "published/") || is_below(path, "rejected/"));
}

/* `contents` is NULL, with the reason in `problem`, for a file that could not be read. */
static int take_file(Feed *feed, const char *path, Buffer *contents, Error *problem, Error *error) {
    _cleanup_free_ char *id = xstrndup(basename(path), cve_id_length(basename(path)));
    Advisory *advisory = feed_advisory(feed, id);
    int r = -EBADMSG;

    /* A rejected record still says PUBLISHED. Only its folder tells. */
    advisory->rejected |= is_below(path, "rejected/");

    if (contents && endswith(path, ".dyad"))
        r = advisory_read_dyad(advisory, contents->data, problem);
    else if (contents)
        r = advisory_read_record(advisory, contents->data, contents->size, problem);
    if (r < 0)
        string_replace(&advisory->defect, problem->message);

    if (feed->advisories.count > FEED_RECORDS_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d records", FEED_RECORDS_MAX);
    return 0;
}

static int read_folder(Feed *feed, const char *folder, Error *error) {
    _cleanup_strings_ Vector names = {0};
    int r;

    r = folder_list_tree(folder, ".git", &names, error);
    for (size_t i = 0; r >= 0 && i < names.count; i++) {
        _cleanup_free_ char *path = path_join(folder, names.items[i]);
        _cleanup_buffer_ Buffer contents = {0};
        Error problem;

        if (records_want_file(names.items[i]))
            r = take_file(feed, names.items[i],
                          file_read(path, RECORD_SIZE_MAX, &contents, &problem) < 0 ? NULL : &contents, &problem,
                          error);
    }
    return r;
}

static int read_archive(Feed *feed, const char *path, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    ArchiveEntry *entry;
    size_t entries = 0;
    int r;

    r = archive_open(path, ARCHIVE_ANY, &archive, error);
    while (r >= 0 && (r = archive_next(archive, &entry, error)) > 0) {
        const char *name = archive_entry_pathname(entry);
        _cleanup_buffer_ Buffer contents = {0};

        if (++entries > ENTRIES_MAX)
            return error_set(error, -EINVAL, "it holds more than the limit of %d files", ENTRIES_MAX);
        if (!records_want_file(name))
            continue;

        r = archive_read_entry(archive, RECORD_SIZE_MAX, &contents, error);
        if (r >= 0 || r == -EFBIG)
            r = take_file(feed, name, r < 0 ? NULL : &contents, error, error);
    }
    return r;
}

int records_read(Feed *feed, const char *path, Error *error) {
    return path_is_folder(path) ? read_folder(feed, path, error) : read_archive(feed, path, error);
}
