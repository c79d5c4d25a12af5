/* Each is a Head, and then a Tag for each value, and then the numbers and the texts with their NULs. */
#include "coordinator/store/writes.h"

#include <glib.h>

#include "coordinator/store/database.h"

/* Keeps a statement's arrays small, unless one row is larger. */
#define MERGED_BYTES_MAX MIB

typedef struct Head {
    const char *sql;
    size_t count;
} Head;

enum Tag {
    TAG_ZERO,
    TAG_NUMBER,
    TAG_TEXT
};

static void put(Writes *writes, const void *data, size_t size) {
    writes->bytes.limit = SIZE_MAX / 2;
    buffer_append(&writes->bytes, data, size);
}

void writes_add(Writes *writes, const char *sql, const Value *values, size_t count) {
    char tags[COLUMNS_MAX];

    assert(count <= COLUMNS_MAX);
    for (size_t i = 0; i < count; i++)
        tags[i] = (char)(values[i].text ? TAG_TEXT : values[i].number != 0 ? TAG_NUMBER : TAG_ZERO);

    writes->count++;
    put(writes, &(Head){.sql = sql, .count = count}, sizeof(Head));
    put(writes, tags, count);
    ARRAY_FOREACH(value, values, count)
        if (value->text)
            put(writes, value->text, strlen(value->text) + 1);
        else if (value->number != 0)
            put(writes, &value->number, sizeof(value->number));
}

static char *take_write(char *cursor, Head *head, Value *values) {
    const char *tags = cursor + sizeof(Head);

    memcpy(head, cursor, sizeof(Head));
    cursor += sizeof(Head) + head->count;
    for (size_t i = 0; i < head->count; i++) {
        values[i] = (Value){.text = tags[i] == TAG_TEXT ? cursor : NULL};
        if (tags[i] == TAG_TEXT)
            cursor += strlen(cursor) + 1;
        else if (tags[i] == TAG_NUMBER) {
            memcpy(&values[i].number, cursor, sizeof(values[i].number));
            cursor += sizeof(values[i].number);
        }
    }
    return cursor;
}

static bool is_at_end(const Writes *writes, const char *cursor) {
    return cursor == writes->bytes.data + writes->bytes.size;
}

int writes_run(const Writes *writes, Database *database, Error *error) {
    char *cursor = writes->bytes.data;
    Value values[COLUMNS_MAX];

    for (size_t i = 0; i < writes->count; i++) {
        Head head;
        int r;

        cursor = take_write(cursor, &head, values);
        r = database_query(database, head.sql, values, head.count, NULL, NULL, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* As PostgreSQL writes an array: {1,2} or {"a","b \" c"}. A deletion has no value beyond its key. */
static void add_element(GString *array, const Value *value) {
    g_string_append_c(array, array->len == 0 ? '{' : ',');
    if (!value)
        g_string_append(array, "NULL");
    else if (!value->text && value->number == 0)
        g_string_append_c(array, '0');
    else if (!value->text)
        g_string_append_printf(array, "%" PRId64, value->number);
    else {
        g_string_append_c(array, '"');
        for (const char *character = value->text; *character; character++) {
            if (*character == '"' || *character == '\\')
                g_string_append_c(array, '\\');
            g_string_append_c(array, *character);
        }
        g_string_append_c(array, '"');
    }
}

/* Moves the cursor past those that it has sent. */
static int merge_some(const Writes *writes, char **cursor, const Statements *statements, Database *database,
                      Error *error) {
    size_t width = 1 + statements->column_count;
    const char *start = *cursor;
    GString *arrays[COLUMNS_MAX];
    Value values[COLUMNS_MAX];
    int r;

    assert(width <= COLUMNS_MAX);
    for (size_t i = 0; i < width; i++)
        arrays[i] = g_string_new(NULL);

    while (!is_at_end(writes, *cursor) && (size_t)(*cursor - start) < MERGED_BYTES_MAX) {
        Head head;

        *cursor = take_write(*cursor, &head, values + 1);
        values[0] = (Value){.number = head.sql == statements->delete};
        for (size_t i = 0; i < width; i++)
            add_element(arrays[i], i <= head.count ? &values[i] : NULL);
    }

    for (size_t i = 0; i < width; i++)
        values[i] = (Value){.text = g_string_free(g_string_append_c(arrays[i], '}'), false)};
    r = database_query(database, statements->merge, values, width, NULL, NULL, error);

    ARRAY_FOREACH(value, values, width)
        g_free(value->text);
    return r;
}

int writes_merge(const Writes *writes, const Statements *statements, Database *database, Error *error) {
    if (!database->driver->has_arrays || !statements->merge || writes->count < 2)
        return writes_run(writes, database, error);

    for (char *cursor = writes->bytes.data; !is_at_end(writes, cursor);) {
        int r = merge_some(writes, &cursor, statements, database, error);

        if (r < 0)
            return r;
    }
    return 0;
}

void writes_done(Writes *writes) {
    buffer_done(&writes->bytes);
}
