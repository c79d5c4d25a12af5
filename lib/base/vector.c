#include "lib/base/vector.h"

#include "lib/base/text.h"

void vector_push(Vector *vector, const void *item) {
    assert(item);

    if (vector->count + 1 >= vector->capacity) {
        vector->capacity = MAX(2 * vector->capacity, 4);
        vector->items = must(reallocarray(vector->items, vector->capacity, sizeof(void *)));
    }

    vector->items[vector->count++] = (void *)item;
    vector->items[vector->count] = NULL;
}

void vector_remove_at(Vector *vector, size_t index) {
    assert(index < vector->count);

    memmove(vector->items + index, vector->items + index + 1, (vector->count - index) * sizeof(void *));
    vector->count--;
}

void vector_remove(Vector *vector, const void *item) {
    for (size_t i = 0; i < vector->count; i++)
        if (vector->items[i] == item) {
            vector_remove_at(vector, i);
            return;
        }
}

typedef struct Comparison {
    int (*compare)(const void *a, const void *b);
} Comparison;

static int compare_slots(const void *a, const void *b, void *userdata) {
    const Comparison *comparison = userdata;

    return comparison->compare(*(void *const *)a, *(void *const *)b);
}

void vector_sort(Vector *vector, int (*compare)(const void *a, const void *b)) {
    if (vector->count > 1)
        qsort_r(vector->items, vector->count, sizeof(void *), compare_slots, &(Comparison){.compare = compare});
}

void vector_done(Vector *vector) {
    free(vector->items);
    *vector = (Vector){0};
}

void strings_add(Vector *strings, const char *text) {
    vector_push(strings, xstrdup(text));
}

void strings_add_all(Vector *strings, const char *const *texts) {
    for (; *texts; texts++)
        strings_add(strings, *texts);
}

bool strings_contain(const Vector *strings, const char *text) {
    VECTOR_FOREACH(const char, item, strings)
        if (streq(item, text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(a, b);
}

void strings_sort(Vector *strings) {
    vector_sort(strings, compare_strings);
}

char *strings_join(const Vector *strings, const char *separator) {
    size_t size = 1;
    char *joined, *end;

    VECTOR_FOREACH(const char, item, strings)
        size += strlen(separator) + strlen(item);

    joined = end = xcalloc(1, size);
    VECTOR_FOREACH(const char, item, strings) {
        if (item_index > 0)
            end = stpcpy(end, separator);
        end = stpcpy(end, item);
    }
    return joined;
}

void strings_done(Vector *strings) {
    VECTOR_FOREACH(char, item, strings)
        free(item);
    vector_done(strings);
}

Vector list_split(const char *list) {
    Vector words = {0};

    for (size_t length; (length = strcspn(list, ",")) > 0; list += length + (list[length] == ','))
        vector_push(&words, xstrndup(list, length));
    return words;
}

bool list_contains(const char *list, const char *word) {
    for (size_t length; (length = strcspn(list, ",")) > 0; list += length + (list[length] == ','))
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
    return false;
}

bool list_add(char **list, const char *word) {
    _cleanup_strings_ Vector words = list_split(*list);

    if (word[0] == '\0' || strings_contain(&words, word))
        return false;

    strings_add(&words, word);
    strings_sort(&words);
    free(TAKE_VALUE(*list, strings_join(&words, ",")));
    return true;
}

bool list_remove(char **list, const char *word) {
    _cleanup_strings_ Vector words = list_split(*list);
    _cleanup_vector_ Vector kept = {0};

    VECTOR_FOREACH(const char, other, &words)
        if (strcmp(other, word) != 0)
            vector_push(&kept, other);

    free(TAKE_VALUE(*list, strings_join(&kept, ",")));
    return kept.count < words.count;
}

Vector words_split(const char *text) {
    Vector words = {0};

    for (text += strspn(text, " \t"); *text; text += strspn(text, " \t")) {
        size_t length = strcspn(text, " \t");

        vector_push(&words, xstrndup(text, length));
        text += length;
    }
    return words;
}
