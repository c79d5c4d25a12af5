#include "coordinator/store/shared-files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/model/paths.h"
#include "coordinator/store/database.h"
#include "coordinator/store/files.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define PART_SIZE MIB
#define NSEC_PER_SEC INT64_C(1000000000)

typedef struct NamedFile {
    char path[STORED_PATH_SIZE];
    SharedFile file;
} NamedFile;

static int64_t modified_nsec(const struct stat *status) {
    return status->st_mtim.tv_sec * NSEC_PER_SEC + status->st_mtim.tv_nsec;
}

static int put_parts(Database *database, const char *source, SharedFile *ret, Error *error) {
    _cleanup_close_ int fd = open(source, O_RDONLY | O_CLOEXEC);
    _cleanup_free_ char *part = xcalloc(1, PART_SIZE);
    Id id = id_random();
    struct stat status;
    ssize_t size;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -errno, "cannot open %s: %m", source);

    for (int64_t number = 0; (size = read(fd, part, PART_SIZE)) > 0; number++) {
        const Value values[] = {{id.hex}, {.number = number}, {part, .size = (size_t)size}};
        int r = database_query(database, "INSERT INTO file_parts (file, number, data) VALUES ($1, $2, $3)", values,
                               ELEMENTSOF(values), NULL, NULL, error);

        if (r < 0)
            return r;
    }
    if (size < 0)
        return error_set(error, -errno, "cannot read %s: %m", source);

    *ret = (SharedFile){.id = id, .size = status.st_size, .modified_nsec = modified_nsec(&status)};
    return 0;
}

typedef struct Upload {
    const char *source;
    SharedFile *file;
} Upload;

static int upload(Database *database, void *userdata, Error *error) {
    const Upload *job = userdata;

    return put_parts(database, job->source, job->file, error);
}

int shared_file_put(const char *location, const char *source, SharedFile *ret, Error *error) {
    _cleanup_(database_freep) Database *database = NULL;

    if (!database_is_shared(location))
        return 0;

    if (database_open(location, ACCESS_WRITE, &database, error) < 0 ||
        database_transact(database, upload, &(Upload){.source = source, .file = ret}, error) < 0)
        return error_prefix(error, -EIO, "cannot store a copy for the standbys");
    return 0;
}

int shared_files_put_all(Database *database, Error *error) {
    _cleanup_strings_ Vector paths = {0};
    int r;

    r = files_list_stored(".", &paths, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(char, path, &paths) {
        SharedFile file = {0};

        r = put_parts(database, path, &file, error);
        if (r < 0)
            return r;

        r = database_query(database, NAME_FILE_SQL, NAME_FILE_VALUES(path, &file), NAME_FILE_VALUE_COUNT, NULL, NULL,
                           error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int take_name(const Value *values, size_t count, void *userdata) {
    NamedFile named = {.file = {.size = values[2].number, .modified_nsec = values[3].number}};

    STRING_COPY(named.path, values[0].text);
    STRING_COPY(named.file.id.hex, values[1].text);
    if (files_is_stored_path(named.path))
        vector_push(userdata, xmemdup(&named, sizeof(named)));
    return 0;
}

typedef struct Fetch {
    const char *path;
    Callback on_progress;
    int fd;
    int64_t size;
    Error *error;
} Fetch;

static int take_part(const Value *values, size_t count, void *userdata) {
    Fetch *fetch = userdata;
    int r = write_all(fetch->fd, values[0].text, values[0].size);

    fetch->on_progress(NULL);
    fetch->size += (int64_t)values[0].size;
    return r < 0 ? error_set(fetch->error, r, "cannot write %s: %m", fetch->path) : 0;
}

static int fetch_file(Database *database, const NamedFile *named, Callback on_progress, Error *error) {
    const struct timespec time = {named->file.modified_nsec / NSEC_PER_SEC, named->file.modified_nsec % NSEC_PER_SEC};
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "XXXXXX", named->path);
    _cleanup_close_ int fd = mkostemp(partial, O_CLOEXEC);
    Fetch fetch = {
        .path = named->path,
        .on_progress = on_progress,
        .fd = fd,
        .error = error,
    };
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", named->path);

    r = database_query(database, "SELECT data FROM file_parts WHERE file = $1 ORDER BY number",
                       &(Value){.text = (char *)named->file.id.hex}, 1, take_part, &fetch, error);
    if (r < 0)
        return r;
    if (fetch.size != named->file.size)
        return error_set(error, -ESTALE, "the database has only a part of %s", named->path);
    if (futimens(fd, (struct timespec[]){time, time}) < 0)
        return error_set(error, -errno, "cannot write %s: %m", named->path);
    return file_commit(partial, named->path, error);
}

static bool is_here(const NamedFile *named) {
    struct stat status;

    return stat(named->path, &status) == 0 && status.st_size == named->file.size &&
           modified_nsec(&status) == named->file.modified_nsec;
}

static bool is_named(const Vector *names, const char *path) {
    VECTOR_FOREACH(const NamedFile, named, names)
        if (streq(named->path, path))
            return true;
    return false;
}

int shared_files_fetch(Database *database, Callback on_progress, Error *error) {
    _cleanup_strings_ Vector names = {0}, paths = {0};
    int r;

    r = database_query(database, "SELECT path, id, size, modified_nsec FROM files", NULL, 0, take_name, &names, error);
    if (r < 0)
        return r;

    r = files_list_stored(".", &paths, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, path, &paths) {
        if (is_named(&names, path))
            continue;

        r = path_remove(path, error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(const NamedFile, named, &names) {
        if (is_here(named))
            continue;

        r = fetch_file(database, named, on_progress, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int shared_files_drop_unnamed(Database *database, Error *error) {
    return database_run(database, "DELETE FROM file_parts WHERE file NOT IN (SELECT id FROM files)", error);
}
