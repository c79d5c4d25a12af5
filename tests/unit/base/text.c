#include "lib/base/text.h"

#include "lib/base/clock.h"
#include "lib/base/schema.h"
#include "lib/base/shared-text.h"
#include "tests/unit/test.h"

TEST(numbers_are_digits_and_nothing_else) {
    static const char *const bad[] = {"", "-1", "+1", " 1", "1 ", "0x10", "1e3", "1.0", "18446744073709551616"};
    uint64_t number = 0;

    assert_ok(parse_uint("010", &number));
    assert_int_equal(number, 10);
    assert_ok(parse_uint("18446744073709551615", &number));
    assert_int_equal(number, UINT64_MAX);

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_true(parse_uint(*text, &number) < 0);
    assert_int_equal(number, UINT64_MAX);
}

TEST(sizes_need_a_unit_and_are_binary) {
    static const char *const bad[] = {"512", "M", "-1G", "1X", "1.G.", "99999999999999T", "nanG", "1e3M"};
    uint64_t bytes = 0;

    assert_ok(parse_size("512M", &bytes));
    assert_int_equal(bytes, 512 * MIB);
    assert_ok(parse_size("1.5 gib", &bytes));
    assert_int_equal(bytes, 1536 * MIB);

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_true(parse_size(*text, &bytes) < 0);
}

TEST(durations_read_and_print) {
    usec_t duration = 1;

    assert_ok(parse_duration("0", &duration));
    assert_int_equal(duration, 0);
    assert_ok(parse_duration("5 min", &duration));
    assert_int_equal(duration, 5 * USEC_PER_MINUTE);
    assert_true(parse_duration("30", &duration) < 0);

    assert_string_equal(FORMAT_DURATION(4200 * USEC_PER_MSEC), "4.2s");
    assert_string_equal(FORMAT_DURATION(185 * USEC_PER_SEC), "3m 05s");
    assert_string_equal(FORMAT_DURATION(12 * USEC_PER_DAY + 7 * USEC_PER_HOUR), "12d 7h");
}

TEST(times_are_read_in_any_zone_and_printed_in_utc) {
    static const char *const bad[] = {"", "2026-02-30", "2026-13-01", "2026-01-01T25:00:00Z", "1 May 2026"};
    usec_t time;

    assert_string_equal(FORMAT_TIME(given_time("2026-03-01T01:30:00+02:00")), "2026-02-28T23:30:00Z");
    assert_string_equal(FORMAT_TIME(given_time("2024-02-29")), "2024-02-29T00:00:00Z");
    assert_string_equal(FORMAT_TIME(given_time("2026-01-01T00:00:00.250Z")), "2026-01-01T00:00:00.250Z");

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_true(parse_time(*text, &time) < 0);
}

TEST(backoff_stays_below_its_ceiling) {
    for (unsigned failures = 0; failures < 100; failures++)
        assert_in_range(backoff_usec(failures, USEC_PER_MINUTE), USEC_PER_SEC / 2, USEC_PER_MINUTE);
    assert_in_range(backoff_usec(99, USEC_PER_MINUTE), USEC_PER_MINUTE / 2, USEC_PER_MINUTE);
}

TEST(untrusted_text_cannot_drive_a_terminal) {
    assert_taken_string(text_disarm(xstrdup("a\033[2Jb\r\nc")), "a?[2Jb  c");
    assert_taken_string(text_disarm(xstrdup("caf\xc3\xa9 \xff")), "caf\xc3\xa9 ?");

    _cleanup_free_ char *eight_bit_escape = text_disarm(xstrdup("\xc2\x9b"));
    assert_true(consists_of(eight_bit_escape, "?"));
}

TEST(lines_end_in_lf_or_crlf_or_nothing) {
    char text[] = "one\r\n\ntwo", *cursor = text;

    assert_string_equal(text_next_line(&cursor), "one");
    assert_string_equal(text_next_line(&cursor), "");
    assert_string_equal(text_next_line(&cursor), "two");
    assert_null(text_next_line(&cursor));
}

TEST(names_are_safe_in_paths) {
    static const char *const bad[] = {"", ".", "..", "-rf", "a/b", "a b", "a\n", "caf\xc3\xa9"};
    char name[NAME_LENGTH_MAX + 2] = "";

    ARRAY_FOREACH(text, bad, ELEMENTSOF(bad))
        assert_false(name_is_valid(*text));

    memset(name, 'a', NAME_LENGTH_MAX);
    assert_true(name_is_valid(name));
    name[NAME_LENGTH_MAX] = 'a';
    assert_false(name_is_valid(name));
}

TEST(a_percentage_is_100_only_for_all) {
    _cleanup_json_ json_t *almost = json_percent(99999, 100000), *nothing = json_percent(0, 0);

    assert_float_equal(json_number_value(almost), 99.9, 0.001);
    assert_true(json_is_null(nothing));
}

TEST(those_who_failed_together_do_not_retry_together) {
    usec_t earliest = UINT64_MAX, latest = 0;

    for (int i = 0; i < 1000; i++) {
        usec_t delay = backoff_usec(10, USEC_PER_MINUTE);

        earliest = MIN(earliest, delay);
        latest = MAX(latest, delay);
    }
    assert_true(latest - earliest > 20 * USEC_PER_SEC);
}

TEST(a_shared_text_lasts_until_its_last_holder_lets_go) {
    const char *first = shared_text("same"), *second = shared_text((char[]){"same"});

    assert_ptr_equal(first, second);
    shared_text_replace(&first, "other");
    shared_text_replace(&second, second);

    assert_string_equal(first, "other");
    assert_string_equal(second, "same");
    shared_text_release(first);
    shared_text_release(second);
}
