/* A hash map from strings to pointers. It owns neither: a key usually lives inside its value.
 * The order of a loop depends only on the calls made, so a seeded simulation repeats exactly. */
#pragma once

#include "lib/base/vector.h"

typedef struct MapEntry {
    const char *key;
    void *value;
    uint32_t hash;
    uint32_t next; /* in the bucket's chain, counted from 1 */
} MapEntry;

typedef struct Map {
    MapEntry *entries;
    uint32_t *buckets;
    size_t count;
    size_t capacity;
} Map;

/* Values are never NULL. To remove entries in a loop, loop over map_values() instead. */
#define MAP_FOREACH(type, item, map)                                             \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (type * item; item##_index < (map)->count && (item = (map)->entries[item##_index].value); item##_index++)

void *map_get(const Map *map, const char *key);

/* Adds or replaces. */
void map_put(Map *map, const char *key, const void *value);

/* Returns the value that was removed, or NULL. */
void *map_remove(Map *map, const char *key);

/* The values, in the order of their keys. */
Vector map_values(const Map *map);

void map_done(Map *map);

/* map_done() for a map that does own its values, each of which is one allocation. */
void map_free_values(Map *map);
