/* Each is a Head, and then a Tag for each value, and then the numbers and the texts with their NULs. */
#include "coordinator/store/writes.h"

#include "coordinator/store/database.h"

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

    put(writes, &(Head){.sql = sql, .count = count}, sizeof(Head));
    put(writes, tags, count);
    ARRAY_FOREACH(value, values, count)
        if (value->text)
            put(writes, value->text, strlen(value->text) + 1);
        else if (value->number != 0)
            put(writes, &value->number, sizeof(value->number));
}

static char *take_values(char *cursor, Value *values, size_t count) {
    const char *tags = cursor;

    cursor += count;
    for (size_t i = 0; i < count; i++) {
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

int writes_run(const Writes *writes, Database *database, Error *error) {
    Value values[COLUMNS_MAX];

    for (char *cursor = writes->bytes.data; (size_t)(cursor - writes->bytes.data) < writes->bytes.size;) {
        Head head;
        int r;

        memcpy(&head, cursor, sizeof(head));
        cursor = take_values(cursor + sizeof(head), values, head.count);
        r = database_query(database, head.sql, values, head.count, NULL, NULL, error);
        if (r < 0)
            return r;
    }
    return 0;
}

void writes_done(Writes *writes) {
    buffer_done(&writes->bytes);
}
