/* Unit tests, over cmocka. TEST(name) defines one and registers it, and each runs in a folder of its own. */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/base.h"
#include "lib/base/error.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"

void test_register(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                   \
    static void test_##name(void **state);                           \
    __attribute__((constructor)) static void register_##name(void) { \
        test_register(#name, test_##name);                           \
    }                                                                \
    static void test_##name(void **state)

/* For the calls under test to fill in. */
extern Error failure;

_Noreturn void test_fail(const char *file, int line, const char *format, ...) _printf_(3, 4);

/* As cmocka's assert_true(), but the analyzer can see that a failure does not return. */
#define require(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))

#define assert_ok(call) ((call) >= 0 ? (void)0 : test_fail(__FILE__, __LINE__, "%s: %s", #call, failure.message))

void check_contains(const char *file, int line, const char *text, const char *part);
#define assert_contains(text, part) check_contains(__FILE__, __LINE__, (text), (part))

/* The call fails with this code, and its message has these words. */
#define assert_refused(call, code, words) (assert_int_equal((call), (code)), assert_contains(failure.message, (words)))

/* Takes the heap string `text`. */
void check_taken(const char *file, int line, char *text, const char *expected);
#define assert_taken_string(text, expected) check_taken(__FILE__, __LINE__, (text), (expected))

/* Makes the folders on the way. Returns `path`. */
const char *given_bytes(const char *path, const void *data, size_t size);
const char *given_file(const char *path, const char *text);

/* JSON in which ' stands for ". */
json_t *given_json(const char *text);
usec_t given_time(const char *text);
