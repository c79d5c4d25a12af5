/* A growing list of pointers. A NULL follows the last, so a list of strings is also an argv. */
#pragma once

#include "lib/base/base.h"

typedef struct Vector {
    void **items;
    size_t count;
    size_t capacity;
} Vector;

/* Items are never NULL. The list must not shrink during the loop. */
#define VECTOR_FOREACH(type, item, vector)                                       \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type * item; item##_index < (vector)->count && (item = (vector)->items[item##_index]); item##_index++)

void vector_push(Vector *vector, const void *item);
void vector_remove_at(Vector *vector, size_t index);
void vector_remove(Vector *vector, const void *item);

/* `compare` is given two items, not pointers to them. */
void vector_sort(Vector *vector, int (*compare)(const void *a, const void *b));

/* Frees the list but not its items. */
void vector_done(Vector *vector);
#define _cleanup_vector_ _cleanup_(vector_done)

/* A vector that owns heap strings. */
void strings_add(Vector *strings, const char *text);
void strings_add_all(Vector *strings, const char *const *texts);
#define STRINGS_ADD(strings, ...) strings_add_all((strings), (const char *const[]){__VA_ARGS__, NULL})
bool strings_contain(const Vector *strings, const char *text);
void strings_sort(Vector *strings);
char *strings_join(const Vector *strings, const char *separator);
void strings_done(Vector *strings);
#define _cleanup_strings_ _cleanup_(strings_done)

/* For words with commas between them, as strings_join() makes them. "" has none. */
Vector list_split(const char *list);
bool list_contains(const char *list, const char *word);

/* Keeps a heap string's words in order, and each only once. True if that changed it. */
bool list_add(char **list, const char *word);
bool list_remove(char **list, const char *word);

/* For words with spaces between them, as people type them into a search box. */
Vector words_split(const char *text);
