#include "kernel-builds/evidence/compiled.h"

#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#define COMMAND_FILE_SIZE_MAX (16 * MIB)

typedef struct Collector {
    const char *source, *objects;
    Map remaining; /* the files of the tree that nothing has named yet */
    Vector compiled;
} Collector;

static void collector_done(Collector *collector) {
    map_done(&collector->remaining);
    strings_done(&collector->compiled);
}

/* Resolves "." and ".." in an absolute path, in place. realpath() would also follow the links in the tree. */
static void normalise(char *path) {
    _cleanup_free_ char *copy = xstrdup(path);
    char *cursor = copy, *end = path;

    for (const char *part; (part = strsep(&cursor, "/"));) {
        if (streq(part, "..")) {
            char *slash = memrchr(path, '/', (size_t)(end - path));

            end = slash ? slash : path;
        } else if (!isempty(part) && !streq(part, "."))
            end = stpcpy(stpcpy(end, "/"), part);
    }
    *end = '\0';
}

char *path_in_source(const char *source, const char *objects, const char *named) {
    _cleanup_free_ char *path = named[0] == '/' ? xstrdup(named) : path_join(objects, named);
    const char *relative;

    normalise(path);
    relative = startswith(path, source);
    return relative && relative[0] == '/' ? xstrdup(relative + 1) : NULL;
}

static void note_file(Collector *collector, const char *word) {
    _cleanup_free_ char *path = path_in_source(collector->source, collector->objects, word);

    if (path && map_remove(&collector->remaining, path))
        vector_push(&collector->compiled, TAKE_PTR(path));
}

/* "source_X := FILE", then "deps_X := \" and an indented FILE a line, among $(wildcard) lines for options. */
static int read_command_file(Collector *collector, const char *name, Error *error) {
    _cleanup_free_ char *path = path_join(collector->objects, name);
    _cleanup_buffer_ Buffer text = {0};
    int r;

    r = file_read(path, COMMAND_FILE_SIZE_MAX, &text, error);
    if (r < 0)
        return r;

    for (char *cursor = text.data, *line; (line = text_next_line(&cursor));) {
        char *word = NULL;

        if (startswith(line, "source_"))
            word = strstr(line, ":= ");
        else if (line[0] == ' ')
            word = line;
        if (!word)
            continue;

        word += strspn(word, ":= ");
        *strchrnul(word, ' ') = '\0';
        if (!isempty(word) && word[0] != '$')
            note_file(collector, word);
    }
    return 0;
}

int compiled_files_collect(const char *source, const char *objects, const Vector *tree, Vector *ret, Error *error) {
    _cleanup_free_ char *source_path = realpath(source, NULL), *objects_path = realpath(objects, NULL);
    _cleanup_(collector_done) Collector collector = {.source = source_path, .objects = objects_path};
    _cleanup_strings_ Vector outputs = {0};
    int r;

    if (!source_path || !objects_path)
        return error_set(error, -EINVAL, "cannot open %s", source_path ? objects : source);

    VECTOR_FOREACH(const char, file, tree)
        map_put(&collector.remaining, file, file);

    r = folder_list_tree(objects, ".git", &outputs, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, output, &outputs) {
        if (!endswith(output, ".cmd") || basename(output)[0] != '.')
            continue;

        r = read_command_file(&collector, output, error);
        if (r < 0)
            return r;
    }

    /* An empty list would dismiss every CVE as not built. */
    if (!strings_contain(&collector.compiled, "init/main.c"))
        return error_set(error, -EINVAL, "%s holds no finished kernel build: no .cmd file names init/main.c", objects);

    strings_sort(&collector.compiled);
    *ret = TAKE_STRUCT(collector.compiled);
    return 0;
}
