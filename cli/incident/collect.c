/* refit incident collect. What it writes came from a hostile guest, and nothing here looks inside it. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/incident/checksums.h"
#include "cli/incident/incident.h"
#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

typedef struct Collection {
    Invocation *invocation;
    const json_t *sandbox;
    const char *folder;
    json_t *missing;
} Collection;

/* Copies the next piece that holds data, so that a sparse file stays sparse. Gives 1 while there is more. */
static int copy_piece(const Collection *collection, const char *item, int fd, uint64_t *offset, uint64_t *ret_size) {
    _cleanup_free_ char *suffix = xasprintf("/exhibits/%s?offset=%" PRIu64, item, *offset),
                        *path = sandbox_route(collection->sandbox, suffix);
    Error *error = collection->invocation->error;
    _cleanup_json_ json_t *piece = NULL;
    _cleanup_buffer_ Buffer data = {0};
    uint64_t start, size;
    int r;

    r = remote_call(collection->invocation, "GET", path, NULL, &piece);
    if (r < 0)
        return r;

    start = json_count_at(piece, "offset");
    *ret_size = size = json_count_at(piece, "size");
    if (base64_decode(json_text_at(piece, "data"), &data) < 0 || start < MIN(*offset, size) ||
        start + data.size > size || size > json_count_at(collection->sandbox, "disk_mib") * MIB ||
        (data.size == 0 && start < size))
        return error_set(error, -EBADMSG, "the node sent a piece that does not fit");
    if (ftruncate(fd, (off_t)size) < 0 || lseek(fd, (off_t)start, SEEK_SET) < 0 ||
        write_all(fd, data.data, data.size) < 0)
        return error_set(error, -errno, "cannot write into %s: %m", collection->folder);

    *offset = start + data.size;
    return *offset < size;
}

static int copy_file(const Collection *collection, const char *item, const char *name) {
    _cleanup_free_ char *path = path_join(collection->folder, name);
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "XXXXXX", path);
    _cleanup_(progress_done) Progress progress = {.log_interval_usec = 10 * USEC_PER_SEC};
    _cleanup_close_ int fd = mkostemp(partial, O_CLOEXEC);
    Error *error = collection->invocation->error;
    uint64_t offset = 0, size = 0;
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);

    while ((r = copy_piece(collection, item, fd, &offset, &size)) > 0)
        progress_show(&progress, offset, size, "copying its %s", item);
    if (r < 0)
        return r;

    return file_commit(partial, path, error);
}

/* A file that cannot be copied whole is left out, and listed as missing. */
static void collect_file(const Collection *collection, const char *item, const char *name) {
    Error *error = collection->invocation->error;

    if (copy_file(collection, item, name) < 0)
        json_array_append_new(collection->missing, json_sprintf("%s: %s", name, text_disarm(error->message)));
}

static int write_json(const Collection *collection, const char *name, const json_t *value) {
    _cleanup_free_ char *path = path_join(collection->folder, name), *text = json_format(value, true);

    return file_write_text(path, text, 0600, collection->invocation->error);
}

static int write_checksums(const Collection *collection, char **ret) {
    _cleanup_free_ char *path = path_join(collection->folder, CHECKSUMS_NAME);
    Error *error = collection->invocation->error;
    int r;

    r = checksums_make(collection->folder, ret, error);
    if (r < 0)
        return r;

    return file_write_text(path, *ret, 0600, error);
}

int run_collect(Invocation *invocation) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", operand(invocation, 0), NULL), *folder = NULL, *sums = NULL,
                        *name = NULL, *log = NULL, *note = NULL;
    _cleanup_json_ json_t *sandbox = NULL, *traffic = NULL, *missing = json_array(), *result = NULL;
    Collection collection;
    int r;

    r = remote_call(invocation, "GET", path, NULL, &sandbox);
    if (r < 0)
        return r;

    name = full_name_make(json_text_at(sandbox, "tenant"), json_text_at(sandbox, "name"));
    log = route("/v1/traffic?sandbox=", name, NULL);
    r = remote_call(invocation, "GET", log, NULL, &traffic);
    if (r < 0)
        return r;

    if (json_count_at(sandbox, "incident") == 0)
        return error_set(invocation->error, -EBUSY, "its disk may be changing; first `refit incident quarantine %s`",
                         name);

    folder = xasprintf("%s-%.16s", operand(invocation, 0), json_text_at(sandbox, "id"));
    collection = (Collection){
        .invocation = invocation,
        .sandbox = sandbox,
        .folder = text_or(option(invocation, "output"), folder),
        .missing = missing,
    };
    r = folder_make_empty(collection.folder, invocation->error);
    if (r < 0)
        return r;

    r = write_json(&collection, "sandbox.json", sandbox);
    if (r < 0)
        return r;

    r = write_json(&collection, "egress.json", traffic);
    if (r < 0)
        return r;

    collect_file(&collection, "console", "console.log");
    collect_file(&collection, "disk", "disk.ext4");
    r = write_checksums(&collection, &sums);
    if (r < 0)
        return r;

    note = xasprintf("Collected from sandbox %s, with these SHA-256 hashes: %s", name, sums);
    r = incident_add_note(invocation, json_count_at(sandbox, "incident"), note);
    if (r < 0)
        return r;

    result = JSON_OBJECT({"folder", json_text(collection.folder)}, {"checksums", json_string(sums)},
                         {"missing", json_incref(missing)});
    print_outcome(invocation->json, result,
                  "Collected into %s. The hashes are in " CHECKSUMS_NAME " there, and in incident %" PRIu64 ".",
                  collection.folder, json_count_at(sandbox, "incident"));
    if (!invocation->json)
        JSON_FOREACH(text, missing)
            print_line("Missing: %s", json_string_value(text));
    return json_array_size(missing) > 0;
}
