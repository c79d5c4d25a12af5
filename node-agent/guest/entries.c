#include "node-agent/guest/entries.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/command.h"
#include "proto/guest-channel.h"

/* Of all of a file's attributes, on ext4. */
#define ATTRIBUTES_SIZE_MAX (4 * KIB)

DEFINE_CLEANUP(FILE *, fclose)

int answer_print(json_t *answer) {
    _cleanup_free_ char *text = json_format(answer, false), *line = xasprintf("%s\n", text);

    json_decref(answer);
    return write_all(STDOUT_FILENO, line, strlen(line));
}

int folder_make_above(const char *path, Error *error) {
    _cleanup_free_ char *parent = path_parent(path);

    return folder_make(parent, 0777, error);
}

/* Absolute, with no "." and no doubled or final slash. Links and ".." stay, since only the kernel knows where they
 * lead. */
static char *tidy_path(const char *path) {
    _cleanup_free_ char *absolute = path_absolute(path);
    _cleanup_vector_ Vector parts = {0};
    char *cursor = absolute;

    vector_push(&parts, "");
    for (const char *part; (part = strsep(&cursor, "/"));)
        if (!isempty(part) && !streq(part, "."))
            vector_push(&parts, part);
    return parts.count > 1 ? strings_join(&parts, "/") : xstrdup("/");
}

/* Each remembers its last answer, which is nearly always the next one too. */
static json_t *name_owner(uid_t uid) {
    static json_t *name;
    static uid_t known;
    _cleanup_(fclosep) FILE *file = name && known == uid ? NULL : fopen("/etc/passwd", "re");
    const struct passwd *entry = NULL;

    while (file && (entry = fgetpwent(file)) && entry->pw_uid != uid)
        continue;
    if (!name || known != uid)
        json_decref(TAKE_VALUE(name, entry ? json_exact_text(entry->pw_name) : json_sprintf("%u", uid)));
    known = uid;
    return json_incref(name);
}

static json_t *name_group(gid_t gid) {
    static json_t *name;
    static gid_t known;
    _cleanup_(fclosep) FILE *file = name && known == gid ? NULL : fopen("/etc/group", "re");
    const struct group *entry = NULL;

    while (file && (entry = fgetgrent(file)) && entry->gr_gid != gid)
        continue;
    if (!name || known != gid)
        json_decref(TAKE_VALUE(name, entry ? json_exact_text(entry->gr_name) : json_sprintf("%u", gid)));
    known = gid;
    return json_incref(name);
}

static json_t *name_type(mode_t mode) {
    if (S_ISLNK(mode))
        return json_text("link");
    if (S_ISDIR(mode))
        return json_text("folder");
    return json_text(S_ISREG(mode) ? "file" : "other");
}

static json_t *describe_attributes(const char *path) {
    char names[ATTRIBUTES_SIZE_MAX];
    ssize_t size = listxattr(path, names, sizeof(names));
    json_t *attributes = json_object();

    for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1) {
        char value[ATTRIBUTES_SIZE_MAX + 1] = "";

        if (startswith(name, ATTRIBUTE_PREFIX) && getxattr(path, name, value, ATTRIBUTES_SIZE_MAX) >= 0)
            json_object_set_new(attributes, startswith(name, ATTRIBUTE_PREFIX), json_exact_text(value));
    }
    return attributes;
}

/* A link that leads nowhere has its own text as its path. */
static json_t *describe_target(const char *path) {
    _cleanup_free_ char *resolved = realpath(path, NULL);
    char text[PATH_MAX] = "";
    struct stat status;

    if (resolved && stat(resolved, &status) == 0)
        return JSON_OBJECT({"path", json_exact_text(resolved)}, {"type", name_type(status.st_mode)});
    if (readlink(path, text, sizeof(text) - 1) < 0)
        return json_null();
    return JSON_OBJECT({"path", json_exact_text(text)}, {"type", json_null()});
}

json_t *entry_describe(const char *path) {
    _cleanup_free_ char *tidy = tidy_path(path);
    struct stat status;

    if (lstat(path, &status) < 0)
        return NULL;

    return JSON_OBJECT({"name", json_exact_text(streq(tidy, "/") ? tidy : basename(tidy))},
                       {"path", json_exact_text(tidy)}, {"type", name_type(status.st_mode)},
                       {"size", json_count((uint64_t)status.st_size)}, {"mode", json_count(status.st_mode & 07777)},
                       {"owner", name_owner(status.st_uid)}, {"group", name_group(status.st_gid)},
                       {"modified", json_time((usec_t)MAX(status.st_mtim.tv_sec, 0) * USEC_PER_SEC +
                                              (usec_t)status.st_mtim.tv_nsec / 1000)},
                       {"target", S_ISLNK(status.st_mode) ? describe_target(path) : json_null()},
                       {"attributes", describe_attributes(path)});
}

static int show(const char *path, Error *error) {
    json_t *entry = entry_describe(path);

    if (!entry)
        return error_set(error, -errno, "cannot look at %s: %m", path);
    return answer_print(entry);
}

int entry_show(const TaskSpec *spec, Error *error) {
    return show(spec->target, error);
}

/* It follows no link below the first folder. */
static int list_folder(const char *folder, uint32_t depth, json_t *entries, Error *error) {
    _cleanup_strings_ Vector names = {0};
    int r;

    r = folder_list(folder, &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *path = path_join(folder, name);
        json_t *entry = entry_describe(path);

        json_array_append_new(entries, entry);
        if (json_array_size(entries) > FOLDER_ENTRIES_MAX)
            return error_set(error, -EINVAL,
                             "the list has more than %d entries, which is the limit; ask for less depth",
                             FOLDER_ENTRIES_MAX);

        r = depth > 1 && streq(json_text_at(entry, "type"), "folder") ? list_folder(path, depth - 1, entries, error)
                                                                      : 0;
        if (r < 0 && r != -ENOENT)
            return r;
    }
    return 0;
}

int entry_list(const TaskSpec *spec, Error *error) {
    _cleanup_json_ json_t *entries = json_array();
    int r;

    if (path_exists(spec->target) && !path_is_folder(spec->target))
        return error_set(error, -EINVAL, "%s is not a folder", spec->target);

    r = list_folder(spec->target, MIN(spec->number, FOLDER_DEPTH_MAX), entries, error);
    if (r < 0)
        return r;

    return answer_print(JSON_OBJECT({"entries", json_incref(entries)}));
}

int entry_make_folder(const TaskSpec *spec, Error *error) {
    int r;

    if (path_is_folder(spec->target))
        return error_set(error, -EEXIST, "the folder %s is there already", spec->target);
    if (path_exists(spec->target))
        return error_set(error, -EINVAL, "%s is there already, and is not a folder", spec->target);

    r = folder_make(spec->target, 0777, error);
    if (r < 0)
        return r;

    sync();
    return show(spec->target, error);
}

int entry_move(const TaskSpec *spec, Error *error) {
    _cleanup_free_ char *destination = command_expand_home(spec->name);
    int r;

    if (lstat(spec->target, &(struct stat){0}) < 0)
        return error_set(error, -errno, "cannot move %s: %m", spec->target);

    r = folder_make_above(destination, error);
    if (r < 0)
        return r;

    if (rename(spec->target, destination) < 0)
        return error_set(error, -errno, "cannot move %s to %s: %m", spec->target, destination);

    sync();
    return show(destination, error);
}

int entry_remove(const TaskSpec *spec, Error *error) {
    _cleanup_json_ json_t *entry = entry_describe(spec->target);
    _cleanup_free_ char *tidy = tidy_path(spec->target);
    int r = 0;

    if (!entry || (!spec->is_recursive && remove(spec->target) < 0))
        return error_set(error, -errno, "cannot remove %s: %m", spec->target);
    if (spec->is_recursive)
        r = path_remove(tidy, error);

    sync();
    return r < 0 ? r : answer_print(TAKE_PTR(entry));
}
