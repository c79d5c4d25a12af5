#include "kernel-builds/triage/subject.h"

#include "common/file.h"
#include "common/text.h"
#include "kernel-builds/builder/compiled.h"
#include "kernel-builds/builder/source.h"

static void add_folder(Subject *subject, Map *folders, const char *path, size_t length) {
    _cleanup_free_ char *folder = xstrndup(path, length);

    if (map_get(folders, folder))
        return;

    map_put(folders, folder, folder);
    vector_push(&subject->strings, TAKE_PTR(folder));
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');

    return slash ? (size_t)(slash - path) : 0;
}

static void add_paths(Subject *subject, Map *paths, char *text) {
    vector_push(&subject->strings, text);

    for (char *cursor = text, *line; (line = text_next_line(&cursor));) {
        const char *path = text_strip(line);

        path = startswith(path, "./") ?: path;
        if (!isempty(path))
            map_put(paths, path, path);
    }
}

int subject_set_files(Subject *subject, char *tree, char *compiled, Error *error) {
    const char *previous = "";

    add_paths(subject, &subject->tree, tree);
    add_paths(subject, &subject->compiled, compiled);

    /* A list of the wrong paths, or of none, would dismiss every CVE as not built. */
    if (!map_get(&subject->compiled, "init/main.c"))
        return error_set(
            error, -EINVAL,
            "the list of compiled files lacks init/main.c; it needs source paths from the top of the tree, one a line");
    if (!map_get(&subject->tree, "init/main.c"))
        return error_set(
            error, -EINVAL,
            "the list of the tree's files lacks init/main.c; it needs paths from the top of the tree, one a line");

    MAP_FOREACH(const char, path, &subject->tree) {
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            if (strncmp(path, previous, (size_t)(slash - path) + 1) != 0)
                add_folder(subject, &subject->folders, path, (size_t)(slash - path));
        previous = path;
    }
    MAP_FOREACH(const char, path, &subject->compiled)
        add_folder(subject, &subject->compiled_folders, path, folder_length(path));

    subject->has_files = true;
    return 0;
}

int subject_from_bundle(const char *path, Subject *subject, Error *error) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    r = bundle_open_description(path, &bundle, error);
    if (r < 0)
        return r;

    subject->version = bundle->manifest.version;
    subject->digest = bundle->digest;
    STRING_COPY(subject->debian_version, bundle->manifest.debian_version);
    return subject_set_files(subject, TAKE_PTR(bundle_file(bundle, BUNDLE_TREE)->data),
                             TAKE_PTR(bundle_file(bundle, BUNDLE_COMPILED)->data), error);
}

int subject_from_build_folder(const char *path, Subject *subject, Error *error) {
    _cleanup_free_ char *link = path_join(path, "source");
    _cleanup_strings_ Vector tree = {0}, compiled = {0};
    const char *source = path_is_folder(link) ? link : path;
    int r;

    r = source_tree_version(source, &subject->version, error);
    if (r >= 0)
        r = folder_list_tree(source, ".git", &tree, error);
    if (r >= 0)
        r = compiled_files_collect(source, path, &tree, &compiled, error);
    return r < 0 ? r : subject_set_files(subject, strings_join(&tree, "\n"), strings_join(&compiled, "\n"), error);
}

void subject_done(Subject *subject) {
    map_done(&subject->tree);
    map_done(&subject->compiled);
    map_done(&subject->folders);
    map_done(&subject->compiled_folders);
    strings_done(&subject->strings);
}
