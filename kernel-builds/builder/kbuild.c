#include "kernel-builds/builder/kbuild.h"

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"

/* About what the built-in configuration compiles. It only steers the estimate. */
#define EXPECTED_OBJECTS 900

/* The least debug information that says which functions became code. It names no folder of this machine, because the
 * kernel's build id covers it. */
#define DEBUG_FLAGS "KCFLAGS=-g1 -fdebug-prefix-map=$(CURDIR)=."

static int run_make(const Kbuild *kbuild, const char *target, int (*on_line)(const char *, void *), void *userdata,
                    Error *error) {
    _cleanup_free_ char *jobs = xasprintf("--jobs=%" PRIu64, kbuild->jobs);
    _cleanup_free_ char *timestamp = xasprintf("KBUILD_BUILD_TIMESTAMP=%s", FORMAT_TIME(kbuild->timestamp_usec));
    const char *output = "O=" KBUILD_OBJECTS;

    return process_run(
        &(Process){
            .argv = ARGV("make", jobs, output, "ARCH=x86_64", DEBUG_FLAGS, target),
            .environment = ARGV(timestamp, "KBUILD_BUILD_USER=refit", "KBUILD_BUILD_HOST=refit",
                                "KBUILD_BUILD_VERSION=1", "LOCALVERSION="),
            .folder = kbuild->tree,
            .on_line = on_line,
            .userdata = userdata,
        },
        error);
}

int kbuild_configure(const Kbuild *kbuild, const Kconfig *wanted, KernelVersion version, Error *error) {
    _cleanup_free_ char *path = path_join(kbuild->tree, KBUILD_OBJECTS "/.config"), *tiny = NULL, *merged = NULL;
    _cleanup_free_ char *requests = kconfig_format(wanted);
    _cleanup_(kconfig_done) Kconfig actual = {0};
    int r;

    r = run_make(kbuild, "tinyconfig", NULL, NULL, error);
    if (r < 0)
        return r;

    r = file_read_text(path, FRAGMENT_SIZE_MAX, &tiny, error);
    if (r < 0)
        return r;

    /* Kconfig takes the last line that names an option, or a member of a choice. */
    merged = xasprintf("%s%s", tiny, requests);
    r = file_write_text(path, merged, 0644, error);
    if (r < 0)
        return r;

    r = run_make(kbuild, "olddefconfig", NULL, NULL, error);
    if (r < 0)
        return r;

    r = kconfig_add_file(&actual, path, version, error);
    if (r < 0)
        return r;

    return kconfig_check(wanted, &actual, error);
}

typedef struct Compilation {
    Progress progress;
    usec_t start_usec;
    uint64_t objects;
    char first_error[ERROR_MESSAGE_SIZE / 2];
} Compilation;

static int on_compile_line(const char *line, void *userdata) {
    Compilation *compilation = userdata;
    usec_t elapsed = (now_monotonic() - compilation->start_usec) / USEC_PER_SEC * USEC_PER_SEC;
    uint64_t done, total;

    if (isempty(compilation->first_error) && strstr(line, "error:"))
        STRING_COPY(compilation->first_error, line);
    if (!startswith(line, "  CC ") && !startswith(line, "  AS "))
        return 0;

    done = ++compilation->objects;
    total = MAX(EXPECTED_OBJECTS, done + 20);
    if (done < 80)
        progress_show(&compilation->progress, done, total, "compiling, %s so far", FORMAT_DURATION(elapsed));
    else
        progress_show(&compilation->progress, done, total, "%" PRIu64 "%%, about %s left", 100 * done / total,
                      FORMAT_DURATION(elapsed / USEC_PER_SEC * (total - done) / done * USEC_PER_SEC));
    return 0;
}

static int keep_line(const char *line, void *userdata) {
    strings_add(userdata, line);
    return 0;
}

static int list_linked_objects(const char *objects, Vector *list) {
    return process_run(
        &(Process){.argv = ARGV("ar", "t", "vmlinux.a"), .folder = objects, .on_line = keep_line, .userdata = list},
        NULL);
}

/* A kept tree still has the .cmd files of what it has stopped linking, and they would count as compiled. */
static void forget_dropped_objects(const char *objects, const Vector *linked_before) {
    _cleanup_strings_ Vector linked = {0};

    if (list_linked_objects(objects, &linked) < 0)
        return;

    VECTOR_FOREACH(const char, object, linked_before) {
        const char *name = basename(object);
        _cleanup_free_ char *path = xasprintf("%s/%.*s.%s.cmd", objects, (int)(name - object), object, name);

        if (!strings_contain(&linked, object))
            path_remove(path, NULL);
    }
}

int kbuild_compile(const Kbuild *kbuild, Error *error) {
    Compilation compilation = {.progress.log_interval_usec = 30 * USEC_PER_SEC, .start_usec = now_monotonic()};
    _cleanup_free_ char *objects = path_join(kbuild->tree, KBUILD_OBJECTS);
    _cleanup_strings_ Vector linked_before = {0};
    bool was_built = list_linked_objects(objects, &linked_before) >= 0;
    int r;

    r = run_make(kbuild, "bzImage", on_compile_line, &compilation, error);
    progress_done(&compilation.progress);
    if (r < 0 && !isempty(compilation.first_error))
        return error_set(error, r, "the kernel did not compile: %s", compilation.first_error);
    if (r < 0)
        return r;

    if (was_built)
        forget_dropped_objects(objects, &linked_before);

    return process_run(&(Process){.argv = ARGV("objcopy", "--strip-debug", "--remove-relocations=*", "vmlinux",
                                               KBUILD_STRIPPED_KERNEL),
                                  .folder = objects},
                       error);
}

static int keep_first_line(const char *line, void *userdata) {
    char **first = userdata;

    if (!*first)
        *first = xstrdup(line);
    return 0;
}

int kbuild_describe_tools(char **ret, Error *error) {
    _cleanup_free_ char *compiler = NULL, *linker = NULL;
    int r;

    r = process_run(&(Process){.argv = ARGV("gcc", "--version"), .on_line = keep_first_line, .userdata = &compiler},
                    error);
    if (r < 0)
        return r;

    r = process_run(&(Process){.argv = ARGV("ld", "--version"), .on_line = keep_first_line, .userdata = &linker},
                    error);
    if (r < 0)
        return r;

    *ret = xasprintf("%s, %s", text_or(compiler, "gcc"), text_or(linker, "ld"));
    return 0;
}
