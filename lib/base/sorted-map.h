/* A map from strings to pointers that keeps its keys in order, for lists that are too long to sort for each page. Like
 * Map, it owns neither. Each entry also has a word for its owner, which a walk can read without touching the value. */
#pragma once

#include "lib/base/vector.h"

typedef struct SortedEntry {
    const char *key;
    void *value;
    uint64_t marks;
} SortedEntry;

/* The entries lie in blocks, of which none is empty. */
typedef struct SortedMap {
    Vector blocks;
} SortedMap;

/* A place in the map, which any change to the map spoils. */
typedef struct SortedCursor {
    const SortedMap *map;
    size_t block, index;
} SortedCursor;

void *sorted_map_get(const SortedMap *map, const char *key);

/* Adds or replaces. */
void sorted_map_put(SortedMap *map, SortedEntry entry);

void sorted_map_remove(SortedMap *map, const char *key);

/* Before the first entry whose key is not less than `key`. */
SortedCursor sorted_map_seek(const SortedMap *map, const char *key);

/* The next entry that has all of these marks and lies before `end`, or NULL. */
const SortedEntry *sorted_map_next(SortedCursor *cursor, const SortedCursor *end, uint64_t marks);

void sorted_map_done(SortedMap *map);
