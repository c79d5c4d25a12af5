/* unit-tests [--list | PATTERN] */
#include "tests/unit/test.h"

#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/program.h"

Error failure;

static struct CMUnitTest *tests;
static size_t test_count;

static int enter_folder(void **state) {
    char *folder = NULL;

    failure = (Error){0};
    if (scratch_make(text_or(getenv("TMPDIR"), "/tmp"), &folder, NULL) < 0)
        return -1;

    *state = folder;
    return chdir(folder);
}

static int leave_folder(void **state) {
    _cleanup_(scratch_removep) char *folder = *state;

    return chdir(folder) < 0 ? -1 : chdir("/");
}

void test_register(const char *name, CMUnitTestFunction function) {
    *ARRAY_APPEND(tests, test_count) = (struct CMUnitTest){name, function, enter_folder, leave_folder};
}

void test_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");

    _fail(file, line);
    abort();
}

void check_contains(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        test_fail(file, line, "\"%s\" does not contain \"%s\"", text_or(text, "(null)"), part);
}

void check_taken(const char *file, int line, char *text, const char *expected) {
    if (!text || !streq(text, expected))
        test_fail(file, line, "\"%s\" is not \"%s\"", text_or(text, "(null)"), expected);
    free(text);
}

const char *given_bytes(const char *path, const void *data, size_t size) {
    _cleanup_free_ char *parent = path_parent(path);

    assert_ok(folder_make(parent, 0700, &failure));
    assert_ok(file_write(path, data, size, 0600, &failure));
    return path;
}

const char *given_file(const char *path, const char *text) {
    return given_bytes(path, text, strlen(text));
}

json_t *given_json(const char *text) {
    _cleanup_free_ char *copy = xstrdup(text);
    json_t *json = NULL;

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    assert_ok(json_parse("the test's JSON", copy, strlen(copy), &json, &failure));
    return json;
}

usec_t given_time(const char *text) {
    usec_t time = 0;

    assert_ok(parse_time(text, &time));
    return time;
}

int main(int argc, char **argv) {
    const char *pattern = argc > 1 ? argv[1] : "*";
    size_t chosen = 0;

    program_start();

    if (streq(pattern, "--list")) {
        ARRAY_FOREACH(test, tests, test_count)
            puts(test->name);
        return EXIT_SUCCESS;
    }

    ARRAY_FOREACH(test, tests, test_count)
        if (fnmatch(pattern, test->name, 0) == 0)
            tests[chosen++] = *test;

    int failed = _cmocka_run_group_tests("unit", tests, chosen, NULL, NULL);

    printf("%zu passed, %d failed, 0 skipped\n", chosen - (size_t)failed, failed);
    return failed == 0 && chosen > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
