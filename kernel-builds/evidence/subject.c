#include "kernel-builds/evidence/subject.h"

#include "kernel-builds/evidence/commits.h"
#include "kernel-builds/evidence/compiled.h"
#include "kernel-builds/evidence/conditions.h"
#include "kernel-builds/evidence/ids.h"
#include "kernel-builds/evidence/tree-version.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* The subject takes `text`, and frees it with itself. */
static char *own_string(Subject *subject, char *text) {
    vector_push(&subject->strings, text);
    return text;
}

/* A distribution writes its own ABI number where the stable release would be, as in 6.1.0-45-amd64. */
static bool is_distribution_release(const char *text) {
    const char *zero = strstr(text, ".0-");

    return zero && zero != strchr(text, '.') && strspn(zero + strlen(".0-"), "0123456789") > 0;
}

/* Sets the release as `uname -r` prints it, with three numbers. `given` is used if it is that with a suffix. */
static void set_release(Subject *subject, const char *given) {
    KernelVersion version = subject->version;
    const char *text = FORMAT_VERSION(version), *candidate = strchrnul(text, '-');
    bool lacks_third = version.major > 2 && version.stable == 0;
    _cleanup_free_ char *plain =
        xasprintf("%.*s%s%s", (int)(candidate - text), text, lacks_third ? ".0" : "", candidate);

    STRING_COPY(subject->release, startswith(given, plain) ? given : plain);
}

int subject_set_version(Subject *subject, const char *text, Error *error) {
    const char *revision = strchr(text, '-');

    if (kernel_version_parse_release(text, &subject->version) < 0)
        return error_set(error, -EINVAL,
                         "\"%.40s\" is not a kernel release such as 6.1.170, or a candidate such as 7.0-rc7", text);
    if (is_distribution_release(text))
        return error_set(error, -EINVAL,
                         "\"%.40s\" is a distribution's name for its kernel, which hides the stable release; "
                         "give that, such as 6.1.170 (`uname -v` may show it)",
                         text);
    if (revision && consists_of(revision + 1, "0123456789"))
        STRING_COPY(subject->debian_version, text);

    set_release(subject, isempty(subject->debian_version) ? text : "");
    return 0;
}

static void add_part(Subject *subject, Map *parts, const char *text, size_t length) {
    _cleanup_free_ char *part = xstrndup(text, length);

    if (map_get(parts, part))
        return;

    map_put(parts, part, part);
    own_string(subject, TAKE_PTR(part));
}

/* "mm/slab_common.c" gives "mm", "slab_common", "slab" and "common". */
static void add_compiled_names(Subject *subject, const char *path) {
    static const char *const separators[] = {"/.", "/._-"};

    ARRAY_FOREACH(separator, separators, ELEMENTSOF(separators))
        for (const char *word = path; *word; word += strspn(word, *separator)) {
            add_part(subject, &subject->compiled_names, word, strcspn(word, *separator));
            word += strcspn(word, *separator);
        }
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');

    return slash ? (size_t)(slash - path) : 0;
}

const char *listed_path(char *line) {
    const char *path = text_strip(line);

    if (path[0] == '#')
        return "";
    return text_or(startswith(path, "./"), path);
}

static void add_paths(Subject *subject, Map *paths, char *text) {
    for (char *cursor = own_string(subject, text), *line; (line = text_next_line(&cursor));) {
        const char *path = listed_path(line);

        if (!isempty(path))
            map_put(paths, path, path);
    }
}

int subject_set_files(Subject *subject, char *tree, char *compiled, Error *error) {
    const char *previous = "";
    bool has_headers = false;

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
                add_part(subject, &subject->folders, path, (size_t)(slash - path));
        previous = path;
    }
    MAP_FOREACH(const char, path, &subject->compiled) {
        add_part(subject, &subject->compiled_folders, path, folder_length(path));
        has_headers |= !!startswith(path, "include/");
        if (!endswith(path, ".h"))
            add_compiled_names(subject, path);
    }
    MAP_FOREACH(const char, folder, &subject->folders)
        map_put(&subject->folder_names, basename(folder), folder);
    if (!has_headers)
        return error_set(error, -EINVAL,
                         "the list of compiled files has no headers, so their bugs would be dismissed; "
                         "list those too, or use --build-dir");

    subject->has_files = true;
    return 0;
}

static void copy_map(Map *map, const Map *from) {
    for (size_t i = 0; i < from->count; i++)
        map_put(map, from->entries[i].key, from->entries[i].value);
}

void subject_copy_files(Subject *subject, const Subject *from) {
    subject->has_files = from->has_files;
    copy_map(&subject->options, &from->options);
    copy_map(&subject->unset_options, &from->unset_options);
    copy_map(&subject->folder_names, &from->folder_names);
    copy_map(&subject->compiled_names, &from->compiled_names);
    copy_map(&subject->lines, &from->lines);
    copy_map(&subject->tree, &from->tree);
    copy_map(&subject->compiled, &from->compiled);
    copy_map(&subject->folders, &from->folders);
    copy_map(&subject->compiled_folders, &from->compiled_folders);
}

/* Takes what conditions_collect() gave. */
static void subject_set_conditions(Subject *subject, char *text) {
    for (char *cursor = own_string(subject, text), *line; (line = text_next_line(&cursor));) {
        const char *path = strsep(&line, " ");

        if (line)
            map_put(&subject->conditions, path, line);
    }
}

static void note_commit(Subject *subject, const char *id, bool is_reverted, const char *by) {
    const char *commit = own_string(subject, xstrndup(id, SHORT_COMMIT_LENGTH));
    map_remove(is_reverted ? &subject->carried : &subject->reverted, commit);
    map_put(is_reverted ? &subject->reverted : &subject->carried, commit, by);
}

static void subject_set_fixes(Subject *subject, char *text) {
    for (char *cursor = own_string(subject, text), *line; (line = text_next_line(&cursor));) {
        const char *verb = strsep(&line, " "), *object = strsep(&line, " ");

        if (!line)
            continue;

        if (cve_id_length(object) > 0)
            map_put(&subject->tagged, object, streq(verb, "fixes") ? line : "");
        else if (streq(verb, "carries") || streq(verb, "reverts"))
            note_commit(subject, object, streq(verb, "reverts"),
                        own_string(subject, xasprintf(RELEASE_LOG_EVIDENCE "%s", line)));
    }
}

static void subject_set_lines(Subject *subject, char *text) {
    for (char *cursor = own_string(subject, text), *line; (line = text_next_line(&cursor));) {
        const char *path = strsep(&line, "\t");

        if (line)
            map_put(&subject->lines, path, line);
    }
}

static void subject_set_config(Subject *subject, char *text) {
    for (char *cursor = own_string(subject, text), *line; (line = text_next_line(&cursor));) {
        bool is_unset = startswith(line, "# CONFIG_");
        char *rest = line + (is_unset ? strlen("# ") : 0);
        const char *option = strsep(&rest, "= ");

        if (rest && startswith(option, "CONFIG_"))
            map_put(is_unset || streq(rest, "n") ? &subject->unset_options : &subject->options, option, option);
    }
}

/* Reads which commits a patch says that it is, and which it reverts. */
static void subject_add_patch(Subject *subject, const char *name, char *text) {
    bool follows_revert = false;

    name = own_string(subject, xasprintf("patch %s", name));
    for (char *cursor = text, *line; (line = text_next_line(&cursor));) {
        const char *identity = line_names_own_commit(line), *undone = line_names_reverted_commit(line);

        /* A stable tree's revert goes on in its next line: "which is commit ID upstream". */
        if (identity || undone)
            note_commit(subject, text_or(undone, identity), undone || follows_revert, name);
        follows_revert = undone && endswith(line, "which is");
    }
}

static void add_claims(Subject *subject, json_t *manifest) {
    const char *id;
    json_t *package;

    json_object_foreach(json_at(manifest, "source.debian_fixes"), id, package)
        map_put(&subject->claims, own_string(subject, xstrdup(id)),
                own_string(subject, xasprintf(DEBIAN_PATCH_EVIDENCE, text_or(json_string_value(package), ""))));

    JSON_FOREACH(claim, json_at(manifest, "fixes"))
        map_put(&subject->claims, own_string(subject, xstrdup(text_or(json_string_value(claim), ""))),
                "its signed manifest says that its patches fix it");
}

/* An older builder wrote fewer files. */
static void take_file(Subject *subject, const Bundle *bundle, const char *name, void (*set)(Subject *, char *)) {
    Buffer *file = bundle_file(bundle, name);

    if (file && file->data)
        set(subject, TAKE_PTR(file->data));
}

int subject_from_bundle(const char *path, Subject *subject, Error *error) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    int r;

    r = bundle_open_description(path, &bundle, error);
    if (r < 0)
        return r;

    subject->version = bundle->manifest.version;
    STRING_COPY(subject->release, bundle->manifest.release);
    subject->digest = bundle->digest;
    subject->built_usec = bundle->manifest.built_usec;
    subject->profile = bundle->manifest.profile;
    STRING_COPY(subject->debian_version, bundle->manifest.debian_version);
    add_claims(subject, bundle->manifest.json);
    take_file(subject, bundle, BUNDLE_FIXES, subject_set_fixes);
    take_file(subject, bundle, BUNDLE_LINES, subject_set_lines);
    take_file(subject, bundle, BUNDLE_CONFIG, subject_set_config);
    take_file(subject, bundle, BUNDLE_CONDITIONS, subject_set_conditions);

    JSON_FOREACH(patch, json_at(bundle->manifest.json, "patches")) {
        Buffer *text = bundle_file(bundle, json_text_at(patch, "file"));

        if (text)
            subject_add_patch(subject, json_text_at(patch, "name"), buffer_text(text));
    }

    return subject_set_files(subject, TAKE_PTR(bundle_file(bundle, BUNDLE_TREE)->data),
                             TAKE_PTR(bundle_file(bundle, BUNDLE_COMPILED)->data), error);
}

int subject_from_build_folder(const char *path, bool with_conditions, Subject *subject, Error *error) {
    _cleanup_free_ char *link = path_join(path, "source"), *vmlinux = path_join(path, "vmlinux");
    _cleanup_free_ char *release_path = path_join(path, "include/config/kernel.release"), *release = NULL;
    _cleanup_free_ char *config_path = path_join(path, ".config");
    _cleanup_strings_ Vector tree = {0}, compiled = {0};
    const char *source = path_is_folder(link) ? link : path;
    char *conditions = NULL, *config;
    int r;

    r = source_tree_version(source, &subject->version, error);
    if (r < 0)
        return r;

    /* What a build had yet to compile would be dismissed as not built. */
    if (!path_exists(vmlinux))
        return error_set(error, -EINVAL, "%s holds no finished kernel build: it has no vmlinux", path);

    file_read_text(release_path, MIB, &release, NULL);
    set_release(subject, release ? text_strip(release) : "");

    if (file_read_text(config_path, MIB, &config, NULL) >= 0)
        subject_set_config(subject, config);

    r = folder_list_tree(source, ".git", &tree, error);
    if (r < 0)
        return r;

    r = compiled_files_collect(source, path, &tree, &compiled, error);
    if (r < 0)
        return r;

    if (with_conditions) {
        r = conditions_collect(source, path, &tree, &compiled, &conditions, error);
        if (r < 0)
            return r;

        subject_set_conditions(subject, conditions);
    }

    return subject_set_files(subject, strings_join(&tree, "\n"), strings_join(&compiled, "\n"), error);
}

void subject_done(Subject *subject) {
    map_done(&subject->conditions);
    map_done(&subject->carried);
    map_done(&subject->reverted);
    map_done(&subject->claims);
    map_done(&subject->tagged);
    map_done(&subject->lines);
    map_done(&subject->options);
    map_done(&subject->unset_options);
    map_done(&subject->folder_names);
    map_done(&subject->compiled_names);
    map_done(&subject->tree);
    map_done(&subject->compiled);
    map_done(&subject->folders);
    map_done(&subject->compiled_folders);
    strings_done(&subject->strings);
}
