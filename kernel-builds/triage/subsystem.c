#include "kernel-builds/triage/subsystem.h"

#include "kernel-builds/triage/by-files.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define PREFIX_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-/,"

/* A subsystem that is off may still leave a stub or two behind. */
#define LEFT_OUT_FOLDER_PERCENT_MAX 10

/* "net/sched" and "cls_api", from "net/sched: cls_api: Fix ...". */
static Vector list_prefixes(const Advisory *advisory) {
    _cleanup_free_ char *title = text_to_lower(xstrdup(text_or(advisory->title, "")));
    Vector prefixes = {0};

    for (const char *word = title, *end;
         (end = word + strspn(word, PREFIX_CHARACTERS)) > word && (*end == ':' || end[-1] == ',');
         word = end + strspn(end, ": ")) {
        _cleanup_free_ char *list = xstrndup(word, (size_t)(end - word) - (end[-1] == ','));
        _cleanup_strings_ Vector names = list_split(list);

        VECTOR_FOREACH(const char, name, &names)
            strings_add(&prefixes, name);
    }
    return prefixes;
}

static char *option_named(const char *prefix) {
    char *option = text_to_upper(xasprintf("CONFIG_%s", prefix));

    for (char *separator = option; (separator = strpbrk(separator, "/-"));)
        *separator = '_';
    return option;
}

static bool is_in_use(const Subject *subject, const char *name) {
    _cleanup_free_ char *option = option_named(name);

    return map_get(&subject->compiled_names, name) || map_get(&subject->options, option);
}

static bool has_file_beside(const Advisory *advisory, const Subject *subject, const char *name) {
    VECTOR_FOREACH(const char, listed, &advisory->files) {
        _cleanup_free_ char *path = xasprintf("%.*s%s.c", (int)(basename(listed) - listed), listed, name);

        if (map_get(&subject->tree, path))
            return true;
    }
    return false;
}

/* "sched/core" is a file, and has nothing to do with CONFIG_SCHED_CORE. */
static bool names_compiled_file(const Subject *subject, const char *prefix) {
    _cleanup_free_ char *ending = xasprintf("%s.c", prefix);

    if (!strchr(prefix, '/'))
        return map_get(&subject->compiled_names, prefix);

    MAP_FOREACH(const char, path, &subject->compiled)
        if (endswith(path, ending))
            return true;
    return false;
}

char *title_names_absent_subsystem(const Advisory *advisory, const Subject *subject) {
    _cleanup_strings_ Vector prefixes = list_prefixes(advisory);

    VECTOR_FOREACH(const char, prefix, &prefixes) {
        _cleanup_free_ char *option = option_named(prefix);
        const char *name = basename(prefix);

        if (map_get(&subject->unset_options, option) && !names_compiled_file(subject, prefix))
            return xasprintf("its title names %s, and %s is off", prefix, option);
        if (!is_in_use(subject, name) &&
            (map_get(&subject->folder_names, name) || has_file_beside(advisory, subject, name)))
            return xasprintf("its title names %s, and no compiled file or folder has that name", name);
    }
    return NULL;
}

static size_t count_sources(const Map *paths, const char *folder) {
    size_t count = 0;

    MAP_FOREACH(const char, path, paths)
        count += startswith(path, folder) && endswith(path, ".c");
    return count;
}

char *title_names_folder_of(const Advisory *advisory, const Subject *subject, const char *path) {
    _cleanup_strings_ Vector prefixes = list_prefixes(advisory);

    VECTOR_FOREACH(const char, prefix, &prefixes) {
        _cleanup_free_ char *part = xasprintf("/%s/", basename(prefix)), *folder = NULL;
        const char *found = strstr(path, part);
        size_t compiled, all;

        if (!found)
            continue;

        folder = xstrndup(path, (size_t)(found - path) + strlen(part));
        compiled = count_sources(&subject->compiled, folder);
        all = count_sources(&subject->tree, folder);
        if (all > 0 && 100 * compiled <= LEFT_OUT_FOLDER_PERCENT_MAX * all)
            return xasprintf("its title names %s, and %zu of the %zu source files in %s are compiled", prefix, compiled,
                             all, folder);
    }
    return NULL;
}

static bool lists_compiled_file_in(const Advisory *advisory, const Subject *subject, const char *part) {
    VECTOR_FOREACH(const char, path, &advisory->files)
        if (strstr(path, part) && file_state(subject, path) == FILE_COMPILED)
            return true;
    return false;
}

static bool is_file_of(const Advisory *advisory, const Subject *subject, const char *path, const char *name) {
    _cleanup_free_ char *file = xasprintf("/%s.c", name), *folder = xasprintf("/%s/", name);

    return (endswith(path, file) || strstr(path, folder)) && !is_in_use(subject, name) &&
           !lists_compiled_file_in(advisory, subject, folder);
}

char *title_names_listed_file(const Advisory *advisory, const Subject *subject) {
    _cleanup_strings_ Vector prefixes = list_prefixes(advisory);

    /* "tcp, mptcp: ..." is about both. */
    VECTOR_FOREACH(const char, prefix, &prefixes) {
        _cleanup_free_ char *file = xasprintf("/%s.c", basename(prefix));

        if (lists_compiled_file_in(advisory, subject, file))
            return NULL;
    }

    VECTOR_FOREACH(char, prefix, &prefixes)
        for (char *rest = prefix, *name; (name = strsep(&rest, "/"));)
            VECTOR_FOREACH(const char, path, &advisory->files)
                if (endswith(path, ".c") && file_state(subject, path) == FILE_NOT_COMPILED &&
                    is_file_of(advisory, subject, path, name))
                    return xasprintf("its title names %s, which no compiled file or option does, and its record lists "
                                     "%s, which is not compiled",
                                     name, path);
    return NULL;
}

/* A new folder is named for the file or the folder that it was made from, as lib/crc/ is for crc32.c. A file that
 * moves keeps its name. So if nothing compiled has either name, the code is elsewhere. */
char *trace_missing_file(const Subject *subject, const char *path) {
    _cleanup_free_ char *folder = path_parent(path), *outermost = NULL, *former = NULL;

    for (; strchr(folder, '/') && !map_get(&subject->folders, folder); *strrchr(folder, '/') = '\0') {
        if (is_in_use(subject, basename(folder)))
            return NULL;
        string_replace(&outermost, folder);
    }
    if (!outermost || is_in_new_folder_of_our_processor(subject, path) ||
        count_sources(&subject->compiled, outermost) > 0)
        return NULL;

    /* Every filesystem has an inode.c and a file.c of its own, and none of them came from those in fs/. */
    former = path_join(folder, basename(path));
    if (map_get(&subject->compiled, former) && !streq(folder, "fs"))
        return NULL;

    return xasprintf("this tree has no %s/, and no compiled file or option has its name", outermost);
}
