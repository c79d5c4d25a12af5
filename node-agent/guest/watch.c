#include "node-agent/guest/watch.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/contents.h"
#include "node-agent/guest/entries.h"
#include "node-agent/guest/task.h"

#define CHANGES (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR)

typedef struct Watcher {
    const TaskSpec *spec;
    int fd;
    char **folders; /* by the kernel's number for each watch: its path from the root, which itself has "" */
    size_t folder_count;

    /* A file that Refit writes arrives by a rename, from a name that nobody needs to hear of. */
    uint32_t upload_cookie;
    bool is_upload_new;
    Error *error;
} Watcher;

static void watcher_done(Watcher *watcher) {
    ARRAY_FOREACH(folder, watcher->folders, watcher->folder_count)
        free(*folder);
    free(watcher->folders);
    closep(&watcher->fd);
}

static char *name_below(const char *folder, const char *name) {
    return isempty(folder) ? xstrdup(name) : path_join(folder, name);
}

static int report(const Watcher *watcher, const char *change, const char *name) {
    _cleanup_free_ char *path = path_join(watcher->spec->target, name);
    bool is_gone = streq(change, "remove") || streq(change, "rename");

    return answer_print(JSON_OBJECT({"change", json_text(change)}, {"name", json_exact_text(name)},
                                    {"entry", json_or_null(is_gone ? NULL : entry_describe(path))}));
}

/* What a new folder has already came before its watch, so with `is_new` that is reported here. */
static int add_folder(Watcher *watcher, const char *name, bool is_new) {
    _cleanup_free_ char *path = path_join(watcher->spec->target, name);
    int number = inotify_add_watch(watcher->fd, path, CHANGES | (isempty(name) ? 0 : IN_DONT_FOLLOW));
    _cleanup_strings_ Vector entries = {0};

    if (number < 0 && !isempty(name) && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    if (number < 0)
        return error_set(watcher->error, errno == ENOTDIR ? -EINVAL : -errno, "cannot watch %s: %s", path,
                         errno == ENOSPC ? "there are too many folders to watch" : strerror(errno));

    while (watcher->folder_count <= (size_t)number)
        *ARRAY_APPEND(watcher->folders, watcher->folder_count) = NULL;
    string_replace(&watcher->folders[number], name);

    if (watcher->spec->is_recursive)
        folder_list(path, &entries, NULL);
    VECTOR_FOREACH(const char, entry, &entries) {
        _cleanup_free_ char *below = name_below(name, entry);
        int r;

        r = is_new && !startswith(entry, PARTIAL_PREFIX) ? report(watcher, "create", below) : 0;
        if (r < 0)
            return r;

        r = add_folder(watcher, below, is_new);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Its watches would go on reporting under its old name. */
static void drop_folder(Watcher *watcher, const char *name) {
    for (size_t i = 0; i < watcher->folder_count; i++) {
        const char *rest = watcher->folders[i] ? startswith(watcher->folders[i], name) : NULL;

        if (rest && (*rest == '\0' || *rest == '/')) {
            inotify_rm_watch(watcher->fd, (int)i);
            free(TAKE_PTR(watcher->folders[i]));
        }
    }
}

static const char *name_change(const Watcher *watcher, const struct inotify_event *event) {
    if (event->mask & IN_MOVED_TO && event->cookie == watcher->upload_cookie)
        return watcher->is_upload_new ? "upload" : "replace";
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        return "create";
    if (event->mask & (IN_DELETE | IN_MOVED_FROM))
        return event->mask & IN_DELETE ? "remove" : "rename";
    return event->mask & IN_MODIFY ? "write" : "chmod";
}

static int take_change(Watcher *watcher, const char *folder, const struct inotify_event *event) {
    _cleanup_free_ char *name = name_below(folder, event->name);
    int r;

    if (startswith(event->name, PARTIAL_PREFIX)) {
        if (event->mask & IN_MOVED_FROM) {
            watcher->upload_cookie = event->cookie;
            watcher->is_upload_new = startswith(event->name, NEW_PARTIAL_PREFIX);
        }
        return 0;
    }

    r = report(watcher, name_change(watcher, event), name);
    if (r < 0 || !watcher->spec->is_recursive || !(event->mask & IN_ISDIR))
        return r;

    if (event->mask & IN_MOVED_FROM)
        drop_folder(watcher, name);
    return event->mask & (IN_CREATE | IN_MOVED_TO) ? add_folder(watcher, name, event->mask & IN_CREATE) : 0;
}

static int take_event(Watcher *watcher, const struct inotify_event *event) {
    char **folder = (size_t)event->wd < watcher->folder_count ? &watcher->folders[event->wd] : NULL;

    if (event->mask & IN_Q_OVERFLOW)
        return error_set(watcher->error, -EOVERFLOW, "changes came faster than they were read, so some are lost");
    if (!folder || !*folder)
        return 0;
    if (!(event->mask & IN_IGNORED))
        return event->len > 0 ? take_change(watcher, *folder, event) : 0;

    if (isempty(*folder))
        return error_set(watcher->error, -ENOENT, "the folder %s was removed", watcher->spec->target);
    free(TAKE_PTR(*folder));
    return 0;
}

int watch_run(const TaskSpec *spec, Error *error) {
    _cleanup_(watcher_done) Watcher watcher = {.spec = spec, .fd = inotify_init1(IN_CLOEXEC), .error = error};
    _Alignas(struct inotify_event) char events[16 * KIB];
    int r;

    if (watcher.fd < 0)
        return error_set(error, -errno, "cannot watch %s: %m", spec->target);

    r = add_folder(&watcher, "", false);
    if (r < 0)
        return r;

    if (spec->kind == TASK_SPEC__KIND__WATCH_SESSION)
        task_note_beginning();

    for (r = answer_print(JSON_OBJECT({"watching", json_exact_text(spec->target)})); r >= 0;) {
        ssize_t size = read(watcher.fd, events, sizeof(events));

        if (size < 0 && errno != EINTR)
            return error_set(error, -errno, "cannot watch %s: %m", spec->target);

        for (ssize_t at = 0; r >= 0 && at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);

            r = take_event(&watcher, event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
    return r;
}
