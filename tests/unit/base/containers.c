#include <stdio.h>

#include "lib/base/buffer.h"
#include "lib/base/map.h"
#include "lib/base/sorted-map.h"
#include "tests/unit/test.h"

TEST(a_buffer_takes_nothing_past_its_ceiling) {
    _cleanup_buffer_ Buffer buffer = BUFFER(5);

    assert_ok(buffer_append(&buffer, "abc", 3));
    assert_int_equal(buffer_append(&buffer, "def", 3), -ENOBUFS);
    assert_string_equal(buffer_text(&buffer), "abc");

    buffer_append_tail(&buffer, "def", 3);
    assert_string_equal(buffer_text(&buffer), "bcdef");
    buffer_append_tail(&buffer, "0123456789", 10);
    assert_string_equal(buffer_text(&buffer), "56789");
}

static int keep_line(const char *line, void *lines) {
    strings_add(lines, line);
    return streq(line, "stop") ? -ECANCELED : 0;
}

TEST(a_buffer_gives_up_whole_lines_and_keeps_the_rest) {
    _cleanup_buffer_ Buffer buffer = BUFFER(KIB);
    _cleanup_strings_ Vector lines = {0};
    const char *text = "a\n\nstop\nb\nhalf";

    assert_ok(buffer_append(&buffer, text, strlen(text)));
    assert_int_equal(buffer_take_lines(&buffer, keep_line, &lines), -ECANCELED);
    assert_ok(buffer_take_lines(&buffer, keep_line, &lines));

    assert_taken_string(strings_join(&lines, ","), "a,,stop,b");
    assert_string_equal(buffer_text(&buffer), "half");
}

TEST(a_map_agrees_with_an_array_through_random_changes) {
    _cleanup_(map_done) Map map = {0};
    static char keys[500][8];
    bool present[ELEMENTSOF(keys)] = {0};
    unsigned seed = 1;
    size_t count = 0;

    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        snprintf(keys[i], sizeof(keys[i]), "%03zu", i);

    for (int step = 0; step < 20000; step++) {
        size_t i = (size_t)rand_r(&seed) % ELEMENTSOF(keys);

        assert_ptr_equal(map_get(&map, keys[i]), present[i] ? keys[i] : NULL);
        if (present[i])
            assert_ptr_equal(map_remove(&map, keys[i]), keys[i]);
        else
            map_put(&map, keys[i], keys[i]);

        present[i] = !present[i];
        count = present[i] ? count + 1 : count - 1;
        assert_int_equal(map.count, count);
    }

    _cleanup_vector_ Vector values = map_values(&map);
    assert_int_equal(values.count, count);
    for (size_t i = 1; i < values.count; i++)
        assert_true(strcmp(values.items[i - 1], values.items[i]) < 0);
}

TEST(a_list_of_strings_is_also_an_argv) {
    _cleanup_strings_ Vector strings = {0};

    STRINGS_ADD(&strings, "c", "a", "b");
    strings_sort(&strings);

    assert_taken_string(strings_join(&strings, ", "), "a, b, c");
    assert_null(strings.items[3]);
}

#define SORTED_KEYS 5000

/* Enough for many blocks to split, and then to merge again. */
TEST(a_sorted_map_walks_in_order_whatever_came_and_went) {
    _cleanup_(sorted_map_done) SortedMap map = {0};
    static char keys[SORTED_KEYS][8];
    SortedCursor cursor, end;

    require(!sorted_map_get(&map, "0"));
    for (size_t step = 0; step < SORTED_KEYS; step++) {
        size_t i = step * 1999 % SORTED_KEYS;

        snprintf(keys[i], sizeof(keys[i]), "%04zu", i);
        sorted_map_put(&map, (SortedEntry){.key = keys[i], .value = keys[i], .marks = i % 3 == 0 ? 3 : 1});
    }
    for (size_t step = 0; step < SORTED_KEYS; step++)
        if (step * 3001 % SORTED_KEYS % 10 != 0)
            sorted_map_remove(&map, keys[step * 3001 % SORTED_KEYS]);

    for (size_t i = 0; i < SORTED_KEYS; i++)
        assert_ptr_equal(sorted_map_get(&map, keys[i]), i % 10 == 0 ? keys[i] : NULL);
    assert_in_range(map.blocks.count, 2, 6);

    cursor = sorted_map_seek(&map, "0031");
    end = sorted_map_seek(&map, "4980");
    for (size_t i = 60; i < 4980; i += 30)
        assert_ptr_equal(sorted_map_next(&cursor, &end, 2)->value, keys[i]);
    require(!sorted_map_next(&cursor, &end, 2));
}
