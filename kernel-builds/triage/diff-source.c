#include "kernel-builds/triage/diff-source.h"

#include "kernel-builds/triage/diff-reader.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define FETCH_TIMEOUT_USEC USEC_PER_MINUTE
#define PATCH_FILES_MAX 100000

bool is_git_clone(const char *path) {
    _cleanup_free_ char *inner = path_join(path, ".git"), *objects = path_join(path, "objects"),
                        *head = path_join(path, "HEAD");

    return path_exists(inner) || (path_is_folder(objects) && path_exists(head));
}

bool is_patch_name(const char *path) {
    return endswith(path, ".patch") || endswith(path, ".diff") || endswith(path, ".mbox");
}

static int append_data(const void *data, size_t size, void *text) {
    return buffer_append(text, data, size);
}

/* 0 if the server has no such commit, or it is too large to be a fix. */
static int fetch_from_server(const DiffSource *source, const char *commit, Buffer *text, Error *error) {
    const char *mark = strstr(source->location, DIFF_URL_MARK);
    _cleanup_(http_reply_done) HttpReply reply = {0};
    _cleanup_free_ char *url =
        xasprintf("%.*s%s%s", (int)(mark - source->location), source->location, commit, mark + strlen(DIFF_URL_MARK));
    int r;

    r = http_call(&(HttpCall){.url = url,
                              .inner_hosts = source->inner_hosts,
                              .timeout_usec = FETCH_TIMEOUT_USEC,
                              .on_data = append_data,
                              .userdata = text},
                  &reply, error);
    if (r == -ENOBUFS)
        return 0;
    if (r < 0)
        return r;

    if (reply.status != 200 && reply.status != 404 && reply.status != 400)
        return error_set(error, -EREMOTEIO, "%s answers with status %ld", url, reply.status);
    return reply.status == 200;
}

/* git writes to a file, because a line of a diff may hold any bytes. 0 if the clone has no such commit. */
static int fetch_from_clone(const DiffSource *source, const char *commit, Buffer *text, Error *error) {
    _cleanup_(scratch_removep) char *scratch = NULL;
    _cleanup_free_ char *path = NULL, *output = NULL;
    int r;

    r = scratch_make(NULL, &scratch, error);
    if (r < 0)
        return r;

    path = path_join(scratch, "patch");
    output = xasprintf("--output=%s", path);
    r = process_run(&(Process){.argv = ARGV("git", "show", "--ignore-missing", "--format=email", "--unified=3",
                                            "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv",
                                            "--src-prefix=a/", "--dst-prefix=b/", output, commit, "--"),
                               .folder = source->location,
                               .timeout_usec = FETCH_TIMEOUT_USEC},
                    error);
    if (r < 0)
        return r;

    return file_read(path, DIFF_SIZE_MAX, text, NULL) >= 0 && text->size > 0;
}

/* 1 if the feed has its diff now. */
static int fetch_commit(Feed *feed, const DiffSource *source, const char *commit, Error *error) {
    _cleanup_free_ char *kept = xasprintf("%s/%s.patch", text_or(source->kept_folder, ""), commit);
    _cleanup_free_ char *first_words = xasprintf("From %s ", commit), *copy = NULL;
    _cleanup_buffer_ Buffer text = BUFFER(DIFF_SIZE_MAX);
    int r;

    if (map_get(&feed->diffs, commit))
        return 1;

    if (!source->kept_folder || file_read(kept, DIFF_SIZE_MAX, &text, NULL) < 0) {
        r = (is_http_url(source->location) ? fetch_from_server : fetch_from_clone)(source, commit, &text, error);
        if (r <= 0)
            return r;
    }

    if (!startswith(buffer_text(&text), first_words))
        return error_set(error, -EBADMSG, "what it gave for commit %.12s is not that commit's patch", commit);

    copy = xstrdup(buffer_text(&text));
    if (diffs_read(&feed->diffs, copy, NULL, error) < 0) {
        log_warning("Commit %.12s is left out: %s", commit, error->message);
        return 0;
    }

    if (source->kept_folder) {
        r = file_ensure(kept, text.data, text.size, 0644, error);
        if (r < 0)
            return r;
    }
    return map_get(&feed->diffs, commit) != NULL;
}

/* 1 if the source had them all. */
static int fetch_set(Feed *feed, const DiffSource *source, const json_t *commits, Error *error) {
    JSON_FOREACH(commit, commits) {
        const char *id = text_or(json_string_value(commit), "");
        int r = text_is_hex(id, COMMIT_LENGTH) ? fetch_commit(feed, source, id, error) : 0;

        if (r <= 0)
            return r;
    }
    return 1;
}

int diffs_fetch(Feed *feed, const DiffSource *source, json_t *wanted, Error *error) {
    size_t fetched = 0;
    const char *cve;
    json_t *choices;

    feed->kind = FEED_DIFFS;
    if (is_http_url(source->location) && !strstr(source->location, DIFF_URL_MARK))
        return error_set(error, -EINVAL, "a URL for diffs must have " DIFF_URL_MARK " where a commit's id goes");

    json_object_foreach(wanted, cve, choices) {
        int r = 0;

        for (size_t i = 0; r == 0 && i < json_array_size(choices); i++)
            r = fetch_set(feed, source, json_array_get(choices, i), error);
        if (r < 0)
            return r;

        fetched += r > 0;
        if (fetched == DIFFS_FETCHED_MAX)
            break;
    }
    return 0;
}

/* A file's name may be its commit. */
static int read_patch(Feed *feed, const char *name, Buffer *text, Error *error) {
    _cleanup_free_ char *stem = xstrndup(basename(name), strcspn(basename(name), "."));

    if (strlen(buffer_text(text)) != text->size)
        return error_set(error, -EINVAL, "%s is not text", name);
    if (diffs_read(&feed->diffs, text_skip_bom(buffer_text(text)), text_is_hex(stem, COMMIT_LENGTH) ? stem : NULL,
                   error) < 0)
        return error_prefix(error, -EINVAL, "%s", name);
    if (feed->diffs.count > FEED_RECORDS_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d commits", FEED_RECORDS_MAX);
    return 0;
}

static int read_file(Feed *feed, const char *path, const char *name, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    int r;

    r = file_read(path, DIFF_SIZE_MAX, &text, error);
    if (r < 0)
        return r;

    return read_patch(feed, name, &text, error);
}

static int read_folder(Feed *feed, const char *folder, Error *error) {
    _cleanup_strings_ Vector names = {0};
    int r;

    r = folder_list_tree(folder, ".git", &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *path = path_join(folder, name);

        r = is_patch_name(name) ? read_file(feed, path, name, error) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

static int read_archive(Feed *feed, Archive *archive, Error *error) {
    uint64_t unpacked = 0;

    for (size_t count = 0; count < PATCH_FILES_MAX && unpacked < FEED_SIZE_MAX; count++) {
        _cleanup_buffer_ Buffer text = {0};
        ArchiveEntry *entry;
        int r;

        r = archive_next(archive, &entry, error);
        if (r <= 0)
            return r;

        r = archive_read_entry(archive, DIFF_SIZE_MAX, &text, error);
        if (r < 0)
            return r;

        unpacked += text.size;
        r = is_patch_name(archive_entry_pathname(entry)) ? read_patch(feed, archive_entry_pathname(entry), &text, error)
                                                         : 0;
        if (r < 0)
            return r;
    }
    return error_set(error, -EINVAL, "it holds more than the limit of %d files or %s", PATCH_FILES_MAX,
                     FORMAT_SIZE(FEED_SIZE_MAX));
}

int diffs_read_path(Feed *feed, const char *path, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;

    feed->kind = FEED_DIFFS;
    if (path_is_folder(path))
        return read_folder(feed, path, error);
    if (archive_open(path, ARCHIVE_ANY, &archive, NULL) >= 0)
        return read_archive(feed, archive, error);
    return read_file(feed, path, path_exists(path) && !is_patch_name(path) ? "the patch" : basename(path), error);
}
