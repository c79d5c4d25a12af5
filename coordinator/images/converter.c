#include "coordinator/images/converter.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "coordinator/images/convert.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/seccomp.h"
#include "lib/base/text.h"
#include "lib/machine/image-settings.h"

static const char *const allowed_calls[] = {"fcntl", "fsync", "ftruncate", "pread64", "pwrite64", NULL};

/* What the libraries try, and do without. */
static const char *const absent_calls[] = {
    "access",   "fallocate", "getegid",   "geteuid",           "getgid", "getuid", "ioctl", "openat", "prctl",
    "readlink", "sysinfo",   "prlimit64", "sched_getaffinity", NULL};

static int convert_confined(char **argv, Conversion *conversion, Error *error) {
    _cleanup_free_ char *folder = path_parent(argv[1]);
    int r;

    conversion->source_fd = open(argv[0], O_RDONLY | O_CLOEXEC);
    conversion->image_fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    conversion->scratch_fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (conversion->source_fd < 0 || conversion->image_fd < 0 || conversion->scratch_fd < 0 ||
        parse_uint(argv[2], &conversion->size_max) < 0)
        return error_set(error, -EIO, "cannot open its files: %s", strerror(errno));

    json_object_seed(randombytes_random() | 1);
    r = seccomp_allow_only(allowed_calls, absent_calls, error);
    if (r < 0)
        return r;

    return image_convert(conversion, error);
}

/* Its answer is one line of JSON. */
void converter_main(int argc, char **argv) {
    Conversion conversion = {0};
    Error error = {0};
    int r = argc == 5 ? convert_confined(argv + 2, &conversion, &error)
                      : error_set(&error, -EIO, "only the coordinator itself runs this");
    json_t *answer = JSON_OBJECT({"code", json_count((uint64_t)-r)}, {"error", json_text(error.message)},
                                 {"source_digest", json_text(conversion.source_digest.hex)},
                                 {"settings", json_or_null(conversion.settings)});

    dprintf(STDOUT_FILENO, "%s\n", json_format(answer, false));
    _exit(EXIT_SUCCESS);
}

static int take_line(const char *line, void *userdata) {
    json_t **answer = userdata;

    if (!*answer)
        *answer = json_loads(line, 0, NULL);
    return 0;
}

static json_t *copy_words(const json_t *list) {
    json_t *words = json_array();

    JSON_FOREACH(word, list)
        if (json_is_string(word))
            json_array_append(words, word);
    return words;
}

static char *format_settings(const json_t *given) {
    _cleanup_json_ json_t *settings =
        JSON_OBJECT({IMAGE_ENVIRONMENT, json_object()}, {IMAGE_USER, json_text(json_text_at(given, IMAGE_USER))},
                    {IMAGE_FOLDER, json_text(json_text_at(given, IMAGE_FOLDER))},
                    {IMAGE_ENTRYPOINT, copy_words(json_at(given, IMAGE_ENTRYPOINT))},
                    {IMAGE_COMMAND, copy_words(json_at(given, IMAGE_COMMAND))});
    const char *name;
    json_t *value;

    json_object_foreach(json_at(given, IMAGE_ENVIRONMENT), name, value)
        if (json_is_string(value))
            json_object_set(json_at(settings, IMAGE_ENVIRONMENT), name, value);
    return json_format(settings, false);
}

/* The process may have been taken over, so its answer is checked like any input. */
int converter_run(const char *source, const char *image, uint64_t size_max, const atomic_bool *cancelled,
                  ImageFacts *ret, Error *error) {
    _cleanup_free_ char *limit = xasprintf("%" PRIu64, size_max);
    _cleanup_json_ json_t *answer = NULL;
    uint64_t code;
    int r;

    r = process_run(
        &(Process){
            .argv = ARGV("/proc/self/exe", CONVERTER_ARGUMENT, source, image, limit),
            .cancelled = cancelled,
            .on_line = take_line,
            .userdata = &answer,
        },
        error);
    if (r == -ECANCELED)
        return error_set(error, r, "the import was cancelled");
    if (r < 0 || !json_is_object(answer))
        return error_set(error, -EINVAL, "it made the program that reads images crash, or run out of memory");

    code = json_count_at(answer, "code");
    if (code != 0)
        return error_set(error, code == EFBIG || code == EIO ? -(int)code : -EINVAL, "%s",
                         json_text_at(answer, "error"));

    *ret = (ImageFacts){
        .settings = json_is_object(json_at(answer, "settings")) ? format_settings(json_at(answer, "settings")) : NULL};
    if (digest_is_valid(json_text_at(answer, "source_digest")))
        STRING_COPY(ret->source_digest.hex, json_text_at(answer, "source_digest"));
    return 0;
}
