#include "kernel-builds/evidence/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "kernel-builds/evidence/compiled.h"
#include "kernel-builds/evidence/definitions.h"
#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#define SOURCE_SIZE_MAX (64 * MIB)

typedef struct SourceFile {
    const char *path;
    Definitions definitions;
    bool *is_code; /* by line */
    size_t line_count;
    bool has_code;
} SourceFile;

typedef struct Collector {
    char *source, *objects;
    Map files; /* by path */
} Collector;

DEFINE_CLEANUP(Dwarf *, dwarf_end)

static void collector_done(Collector *collector) {
    MAP_FOREACH(SourceFile, file, &collector->files) {
        definitions_done(&file->definitions);
        free(file->is_code);
    }
    map_free_values(&collector->files);
    free(collector->source);
    free(collector->objects);
}

static int add_source_file(Collector *collector, const char *name, Error *error) {
    _cleanup_free_ char *path = path_join(collector->source, name);
    _cleanup_buffer_ Buffer text = {0};
    SourceFile *file;
    int r;

    r = file_read(path, SOURCE_SIZE_MAX, &text, error);
    if (r < 0)
        return r;

    file = new0(SourceFile);
    *file = (SourceFile){.path = name, .line_count = 1};
    for (const char *end = buffer_text(&text); (end = strchr(end, '\n')); end++)
        file->line_count++;
    file->is_code = xcalloc(file->line_count + 1, sizeof(bool));
    file->definitions = definitions_find(buffer_text(&text));
    map_put(&collector->files, file->path, file);
    return 0;
}

/* The files of one compilation unit, by its own numbers for them. One from outside the source is NULL. */
typedef struct UnitFiles {
    SourceFile **items;
    size_t count;
} UnitFiles;

static void mark_line(const UnitFiles *files, size_t index, size_t number) {
    SourceFile *file = index < files->count ? files->items[index] : NULL;

    if (file && number <= file->line_count)
        file->has_code = file->is_code[number] = true;
}

static void mark_table_of_lines(Dwarf_Die *unit, const UnitFiles *files) {
    Dwarf_Lines *lines;
    size_t count;

    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;

    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Files *table;
        size_t index;
        int number;

        if (dwarf_line_file(line, &table, &index) == 0 && dwarf_lineno(line, &number) == 0)
            mark_line(files, index, (size_t)number);
    }
}

static int mark_function(Dwarf_Die *function, void *files) {
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    int number;

    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) == 0 &&
        dwarf_decl_line(function, &number) == 0)
        mark_line(files, index, (size_t)number);
    return DWARF_CB_OK;
}

static void read_unit(const Collector *collector, Dwarf_Die *unit) {
    UnitFiles files;
    Dwarf_Files *table;

    if (dwarf_getsrcfiles(unit, &table, &files.count) != 0)
        return;

    files.items = xcalloc(files.count, sizeof(SourceFile *));
    for (size_t i = 0; i < files.count; i++) {
        _cleanup_free_ char *path =
            path_in_source(collector->source, collector->objects, text_or(dwarf_filesrc(table, i, NULL, NULL), ""));

        files.items[i] = path ? map_get(&collector->files, path) : NULL;
    }

    mark_table_of_lines(unit, &files);
    dwarf_getfuncs(unit, mark_function, &files, 0);
    free(files.items);
}

static int read_program(const Collector *collector, const char *name, Error *error) {
    _cleanup_free_ char *path = path_join(collector->objects, name);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_(dwarf_endp) Dwarf *dwarf = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
    Dwarf_CU *next = NULL;
    Dwarf_Die unit;
    int r;

    /* kbuild compiles the C for real mode with -g of its own accord, so with none there is only assembly. */
    if (!dwarf && fd >= 0 && endswith(name, "/realmode.elf"))
        return 0;
    if (!dwarf)
        return error_set(error, -EINVAL, "%s has no debug information, so what it holds is not known", name);

    while ((r = dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL)) == 0)
        read_unit(collector, &unit);
    if (r < 0)
        return error_set(error, -EBADMSG, "cannot read the debug information of %s: %s", name, dwarf_errmsg(-1));
    return 0;
}

/* The vDSO and the code for real mode are linked apart, and are only data to vmlinux. */
static int read_programs(const Collector *collector, Error *error) {
    _cleanup_strings_ Vector outputs = {0};
    int r;

    r = folder_list_tree(collector->objects, ".git", &outputs, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &outputs) {
        if (!streq(name, "vmlinux") && !endswith(name, ".so.dbg") && !endswith(name, "/realmode.elf"))
            continue;

        r = read_program(collector, name, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static char *format_lines(const SourceFile *file) {
    _cleanup_strings_ Vector ranges = {0};

    for (size_t first = 1, last; first <= file->line_count; first = last + 1) {
        for (last = first; file->is_code[first] && last < file->line_count && file->is_code[last + 1];)
            last++;
        if (file->is_code[first])
            vector_push(&ranges, first == last ? xasprintf("%zu", first) : xasprintf("%zu-%zu", first, last));
    }
    return strings_join(&ranges, ",");
}

static char *format_file(const SourceFile *file) {
    _cleanup_free_ char *lines = format_lines(file), *functions = NULL;
    _cleanup_strings_ Vector words = {0};

    ARRAY_FOREACH(function, file->definitions.items, file->definitions.count)
        vector_push(&words, xasprintf("%s:%u-%u", function->name, function->first_line, function->last_line));

    functions = strings_join(&words, " ");
    return xasprintf("%s\t%s\t%s\n", file->path, lines, functions);
}

/* A .c file with no code at all may belong to a program that was not read, such as a tool for the build. It is left
 * out, so that nothing is concluded from it. */
static char *format_result(const Collector *collector) {
    _cleanup_strings_ Vector lines = {0};

    MAP_FOREACH(const SourceFile, file, &collector->files)
        if (file->has_code || (endswith(file->path, ".h") && file->definitions.count > 0))
            vector_push(&lines, format_file(file));
    return strings_join(&lines, "");
}

int lines_collect(const char *source, const char *objects, const Vector *compiled, char **ret, Error *error) {
    _cleanup_(collector_done)
        Collector collector = {.source = realpath(source, NULL), .objects = realpath(objects, NULL)};
    const SourceFile *start;
    int r;

    if (!collector.source || !collector.objects)
        return error_set(error, -EINVAL, "cannot open %s", collector.source ? objects : source);

    VECTOR_FOREACH(const char, name, compiled) {
        if (!endswith(name, ".c") && !endswith(name, ".h"))
            continue;

        r = add_source_file(&collector, name, error);
        if (r < 0)
            return r;
    }

    r = read_programs(&collector, error);
    if (r < 0)
        return r;

    /* With paths that match nothing, every header's functions would read as absent. */
    start = map_get(&collector.files, "init/main.c");
    if (!start || !start->has_code)
        return error_set(error, -EINVAL, "the debug information of vmlinux names no line of init/main.c");

    *ret = format_result(&collector);
    return 0;
}
