#include "lib/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FTS *, fts_close)

char *path_join(const char *folder, const char *name) {
    return xasprintf("%s%s%s", folder, endswith(folder, "/") ? "" : "/", name);
}

char *path_parent(const char *path) {
    _cleanup_free_ char *copy = xstrdup(path);

    return xstrdup(dirname(copy));
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *path_absolute(const char *path) {
    _cleanup_free_ char *here = path[0] == '/' ? NULL : get_current_dir_name();

    return here ? path_join(here, path) : xstrdup(path);
}

char *path_beside(const char *beside, const char *path) {
    _cleanup_free_ char *folder = path_parent(beside);

    return path[0] == '/' ? xstrdup(path) : path_join(folder, path);
}

char *path_of_sibling_program(const char *name) {
    char self[PATH_MAX] = "";

    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return xstrdup(name);
    return path_beside(self, name);
}

int write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = write(fd, (const char *)data + done, size - done);

        if (n < 0 && errno != EINTR)
            return -errno;
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int fd_copy(int from, int to) {
    _cleanup_free_ char *chunk = xcalloc(1, 128 * KIB);
    ssize_t n;

    while ((n = read(from, chunk, 128 * KIB)) > 0) {
        int r = write_all(to, chunk, (size_t)n);

        if (r < 0)
            return r;
    }
    return n < 0 ? -errno : 0;
}

static int fd_read(int fd, const char *name, size_t limit, Buffer *ret, Error *error) {
    _cleanup_buffer_ Buffer contents = BUFFER(limit);
    char chunk[32 * KIB];
    ssize_t n;

    while ((n = read(fd, chunk, sizeof(chunk))) > 0)
        if (buffer_append(&contents, chunk, (size_t)n) < 0)
            return error_set(error, -EINVAL, "%s is larger than the limit of %s", name, FORMAT_SIZE(limit));
    if (n < 0)
        return error_set(error, -errno, "cannot read %s: %m", name);

    buffer_text(&contents);
    *ret = TAKE_STRUCT(contents);
    return 0;
}

int file_read(const char *path, size_t limit, Buffer *ret, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);
    return fd_read(fd, path, limit, ret, error);
}

int fd_read_text(int fd, const char *name, size_t limit, char **ret, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    int r;

    r = fd_read(fd, name, limit, &contents, error);
    if (r < 0)
        return r;

    if (strlen(contents.data) != contents.size)
        return error_set(error, -EINVAL, "%s is not a text file in UTF-8", name);

    *ret = xstrdup(text_skip_bom(contents.data));
    return 0;
}

int file_read_text(const char *path, size_t limit, char **ret, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);
    return fd_read_text(fd, path, limit, ret, error);
}

int file_sync(const char *path, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fsync(fd) < 0)
        return error_set(error, -errno, "cannot sync %s: %m", path);
    return 0;
}

int file_commit(const char *from, const char *to, Error *error) {
    _cleanup_free_ char *folder = path_parent(to);
    int r;

    r = file_sync(from, error);
    if (r < 0)
        return r;

    if (rename(from, to) < 0)
        return error_set(error, -errno, "cannot write %s: %m", to);
    return file_sync(folder, error);
}

int file_write(const char *path, const void *data, size_t size, mode_t mode, Error *error) {
    _cleanup_free_ char *name = xasprintf("%s" PARTIAL_MARK "XXXXXX", path);
    _cleanup_close_ int fd = mkostemp(name, O_CLOEXEC);
    _cleanup_(scratch_removep) char *partial = NULL;
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);
    partial = TAKE_PTR(name);

    if (fchmod(fd, mode) < 0 || write_all(fd, data, size) < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);

    r = file_commit(partial, path, error);
    if (r < 0)
        return r;

    free(TAKE_PTR(partial));
    return 0;
}

int file_write_setting(const char *path, const char *value, Error *error) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);
    return 0;
}

int file_write_text(const char *path, const char *text, mode_t mode, Error *error) {
    return file_write(path, text, strlen(text), mode, error);
}

int file_ensure(const char *path, const void *data, size_t size, mode_t mode, Error *error) {
    _cleanup_buffer_ Buffer found = {0};

    if (file_read(path, size, &found, NULL) >= 0 && found.size == size && memcmp(found.data, data, size) == 0)
        return 0;
    return file_write(path, data, size, mode, error);
}

int file_lock(const char *path, usec_t timeout, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    usec_t start = now_monotonic();

    if (fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);

    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_set(error, -errno, "cannot lock %s: %m", path);
        if (now_monotonic() - start >= timeout)
            return error_set(error, -EBUSY, "another process holds %s", path);
        sleep_usec(20 * USEC_PER_MSEC);
    }
    return TAKE_FD(fd);
}

int folder_make(const char *path, mode_t mode, Error *error) {
    _cleanup_free_ char *prefix = xstrdup(path);

    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, slash[1] ? 0755 : mode);
        *slash = '/';
    }

    if (mkdir(path, mode) < 0 && (errno != EEXIST || !path_is_folder(path)))
        return error_set(error, -errno, "cannot make the folder %s: %m", path);
    return 0;
}

int folder_list(const char *path, Vector *ret, Error *error) {
    _cleanup_(closedirp) DIR *folder = opendir(path);
    _cleanup_strings_ Vector names = {0};

    if (!folder)
        return error_set(error, -errno, "cannot open %s: %m", path);

    for (struct dirent *entry; errno = 0, (entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strings_add(&names, entry->d_name);
    if (errno != 0)
        return error_set(error, -errno, "cannot read %s: %m", path);

    strings_sort(&names);
    *ret = TAKE_STRUCT(names);
    return 0;
}

int folder_prepare(const char *path, Error *error) {
    _cleanup_strings_ Vector names = {0};
    int r;

    r = folder_make(path, 0700, error);
    if (r < 0)
        return r;

    r = folder_list(path, &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *entry = path_join(path, name);

        if (!strstr(name, PARTIAL_MARK))
            continue;

        r = path_remove(entry, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int folder_list_tree(const char *path, const char *skip, Vector *ret, Error *error) {
    _cleanup_free_ char *root = path_join(path, ".");
    _cleanup_(fts_closep) FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    _cleanup_strings_ Vector paths = {0};

    if (!walk)
        return error_set(error, -errno, "cannot open %s: %m", path);

    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            return error_set(error, -entry->fts_errno, "cannot read %s: %m", entry->fts_path);

        if (entry->fts_level == 1 && skip && streq(entry->fts_name, skip))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            strings_add(&paths, entry->fts_path + strlen(root) + 1);
    }

    strings_sort(&paths);
    *ret = TAKE_STRUCT(paths);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

int path_remove(const char *path, Error *error) {
    if (nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
        return error_set(error, -errno, "cannot remove %s: %m", path);
    return 0;
}

int scratch_make(const char *parent, char **ret, Error *error) {
    _cleanup_free_ char *path = path_join(text_or(parent, text_or(getenv("TMPDIR"), "/tmp")), "refit-XXXXXX");

    if (!mkdtemp(path))
        return error_set(error, -errno, "cannot make the folder %s: %m", path);

    *ret = TAKE_PTR(path);
    return 0;
}

void scratch_removep(char **path) {
    if (*path)
        path_remove(*path, NULL);
    free(TAKE_PTR(*path));
}
