#include "node-agent/guest/contents.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/base/file.h"
#include "lib/base/multipart.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "node-agent/guest/entries.h"
#include "proto/guest-channel.h"

/* Where the bytes of a file come from: standard input, which may be compressed, and may be a form. */
typedef struct Source {
    const TaskSpec *spec;
    gzFile gzip;
    Multipart *form;
} Source;

/* A pipe or a device might never answer, and would hold up a drain. */
static bool is_special(const char *path) {
    struct stat status;

    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

int contents_read(const TaskSpec *spec, Error *error) {
    _cleanup_close_ int fd = open(spec->target, O_RDONLY | O_NONBLOCK);
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot read %s: %m", spec->target);
    if (is_special(spec->target))
        return error_set(error, -EINVAL, "%s is not a file", spec->target);

    r = fd_copy(fd, STDOUT_FILENO);
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", spec->target);
    return 0;
}

static ssize_t read_input(void *target, size_t room, void *userdata) {
    const Source *source = userdata;
    int problem = Z_OK;
    ssize_t n;

    if (!source->gzip) {
        n = read(STDIN_FILENO, target, room);
        return n < 0 ? -errno : n;
    }

    n = gzread(source->gzip, target, (unsigned)room);
    gzerror(source->gzip, &problem);
    return n < 0 || problem != Z_OK || gzdirect(source->gzip) ? -EBADMSG : n;
}

static int copy_input(Source *source, int fd) {
    static char chunk[TASK_WINDOW];

    for (;;) {
        ssize_t n = source->form ? multipart_read(source->form, chunk, sizeof(chunk))
                                 : read_input(chunk, sizeof(chunk), source);
        int r;

        if (n == 0)
            return fsync(fd) < 0 && errno != EINVAL ? -errno : 0;

        r = n < 0 ? (int)n : write_all(fd, chunk, (size_t)n);
        if (r < 0)
            return r;
    }
}

static int set_attributes(const TaskSpec *spec, int fd) {
    ARRAY_FOREACH(attribute, spec->attributes, spec->n_attributes) {
        const char *equals = strchrnul(*attribute, '='), *value = equals + (*equals != '\0');
        _cleanup_free_ char *name = xasprintf(ATTRIBUTE_PREFIX "%.*s", (int)(equals - *attribute), *attribute);

        if (fsetxattr(fd, name, value, strlen(value), 0) < 0)
            return -errno;
    }
    return 0;
}

/* `old` is the file whose owner and permissions the new one gets, or NULL. */
static int write_and_rename(Source *source, const char *partial, const char *path, const struct stat *old) {
    _cleanup_close_ int fd = open(partial, O_WRONLY | O_CREAT | O_EXCL, 0666);
    int r;

    if (fd < 0)
        return -errno;

    r = set_attributes(source->spec, fd);
    if (r < 0)
        return r;

    /* Only root can give a file away. */
    if (old && ((fchown(fd, old->st_uid, old->st_gid) < 0 && errno != EPERM) || fchmod(fd, old->st_mode & 0777) < 0))
        return -errno;

    r = copy_input(source, fd);
    if (r < 0)
        return r;

    return rename(partial, path) < 0 ? -errno : 0;
}

/* The old file stays until the new one is whole. */
static int replace_file(Source *source, const char *path) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    _cleanup_free_ char *partial = xasprintf("%.*s%s%d", (int)(basename(path) - path), path,
                                             exists ? PARTIAL_PREFIX : NEW_PARTIAL_PREFIX, getpid());
    int r;

    if (exists && access(path, W_OK) < 0)
        return -errno;

    unlink(partial);
    r = write_and_rename(source, partial, path, exists ? &old : NULL);
    if (r < 0)
        unlink(partial);
    return r;
}

/* A device, or a file in /proc or /sys, can only be written where it is. */
static bool can_be_replaced(const char *path) {
    struct statvfs filesystem;

    return !is_special(path) && !path_is_folder(path) && (statvfs(path, &filesystem) < 0 || filesystem.f_blocks > 0);
}

static int write_in_place(Source *source, const char *path) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_TRUNC | O_NONBLOCK);

    if (fd < 0)
        return -errno;
    return copy_input(source, fd);
}

static int write_file(Source *source, const char *target, Error *error) {
    _cleanup_free_ char *resolved = realpath(target, NULL);
    const char *path = text_or(resolved, target);
    int r;

    r = folder_make_above(path, error);
    if (r < 0)
        return r;

    r = can_be_replaced(path) ? replace_file(source, path) : write_in_place(source, path);
    if (r == -EBADMSG)
        return error_set(error, r, "cannot write %s: what was sent is damaged, or cut short", target);
    if (r < 0)
        return error_set(error, r, "cannot write %s: %m", target);
    return 0;
}

int contents_write(const TaskSpec *spec, Error *error) {
    int r = write_file(&(Source){.spec = spec}, spec->target, error);

    sync();
    return r;
}

static int write_and_describe(Source *source, const char *target, json_t *written, Error *error) {
    int r;

    if (isempty(target))
        return error_set(error, -EINVAL, "a file has no path");
    if (json_array_size(written) == FOLDER_ENTRIES_MAX)
        return error_set(error, -EINVAL, "there are more than %d files, which is the limit", FOLDER_ENTRIES_MAX);

    r = write_file(source, target, error);
    if (r < 0)
        return r;

    json_array_append_new(written, entry_describe(target));
    return 0;
}

/* A path of the task's own comes before a part's, and is for one file only. */
static int write_parts(Source *source, json_t *written, Error *error) {
    const char *own = source->spec->target;
    int r;

    while ((r = multipart_next(source->form)) > 0) {
        _cleanup_free_ char *path = command_expand_home(isempty(own) ? source->form->file_name : own);

        if (!streq(source->form->name, "file"))
            continue;
        if (!isempty(own) && json_array_size(written) > 0)
            return error_set(error, -EINVAL, "the form has several files for the one path %s", own);

        r = write_and_describe(source, path, written, error);
        if (r < 0)
            return r;
    }
    return r < 0 ? error_set(error, r, "the form is damaged, or cut short") : 0;
}

int contents_write_many(const TaskSpec *spec, Error *error) {
    Source source = {.spec = spec, .gzip = spec->is_gzip ? must(gzdopen(STDIN_FILENO, "r")) : NULL};
    _cleanup_(multipart_done) Multipart form = multipart_make(spec->boundary, read_input, &source);
    _cleanup_json_ json_t *written = json_array();
    int r;

    source.form = isempty(spec->boundary) ? NULL : &form;
    r = source.form ? write_parts(&source, written, error) : write_and_describe(&source, spec->target, written, error);
    sync();
    if (r < 0)
        return r;

    return answer_print(JSON_OBJECT({"entries", json_incref(written)}));
}
