#include "lib/base/map.h"

#include <pthread.h>
#include <sodium.h>

#include "lib/base/text.h"

/* So few keys are compared sooner than one is hashed. */
#define SEARCHED_MAX 4

/* Random, so that nobody can choose names that collide. */
static unsigned char hash_key[crypto_shorthash_KEYBYTES];

static void choose_hash_key(void) {
    randombytes_buf(hash_key, sizeof(hash_key));
}

static uint32_t hash_of(const char *key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t hash;

    pthread_once(&once, choose_hash_key);
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)key, strlen(key), hash_key);
    return (uint32_t)hash;
}

/* The link that leads to the key's entry, or the zero that ends its chain. */
static uint32_t *find_link(const Map *map, const char *key, uint32_t hash) {
    uint32_t *link = &map->buckets[hash & (map->capacity - 1)];

    while (*link != 0) {
        MapEntry *entry = &map->entries[*link - 1];

        if (entry->hash == hash && streq(entry->key, key))
            break;
        link = &entry->next;
    }
    return link;
}

static void chain(Map *map, size_t index) {
    uint32_t *bucket = &map->buckets[map->entries[index].hash & (map->capacity - 1)];

    map->entries[index].next = *bucket;
    *bucket = (uint32_t)index + 1;
}

static void grow(Map *map) {
    map->capacity = MAX(2 * map->capacity, 8);
    map->entries = must(reallocarray(map->entries, map->capacity, sizeof(MapEntry)));

    free(map->buckets);
    map->buckets = xcalloc(map->capacity, sizeof(uint32_t));
    for (size_t i = 0; i < map->count; i++)
        chain(map, i);
}

static void *search(const Map *map, const char *key) {
    ARRAY_FOREACH(entry, map->entries, map->count)
        if (streq(entry->key, key))
            return entry->value;
    return NULL;
}

void *map_get(const Map *map, const char *key) {
    uint32_t position;

    if (map->count <= SEARCHED_MAX)
        return search(map, key);

    position = *find_link(map, key, hash_of(key));
    return position > 0 ? map->entries[position - 1].value : NULL;
}

void map_put(Map *map, const char *key, const void *value) {
    uint32_t hash = hash_of(key), position;

    assert(value);
    if (map->count == map->capacity)
        grow(map);

    position = *find_link(map, key, hash);
    if (position > 0) {
        map->entries[position - 1].key = key;
        map->entries[position - 1].value = (void *)value;
        return;
    }

    map->entries[map->count] = (MapEntry){.key = key, .value = (void *)value, .hash = hash};
    chain(map, map->count++);
}

void *map_remove(Map *map, const char *key) {
    uint32_t *link = map->count > 0 ? find_link(map, key, hash_of(key)) : NULL;
    MapEntry *hole, *last;
    void *value;

    if (!link || *link == 0)
        return NULL;

    hole = &map->entries[*link - 1];
    value = hole->value;
    *link = hole->next;

    last = &map->entries[--map->count];
    if (last != hole) {
        *find_link(map, last->key, last->hash) = (uint32_t)(hole - map->entries) + 1;
        *hole = *last;
    }
    return value;
}

static int compare_keys(const void *a, const void *b) {
    return strverscmp(((const MapEntry *)a)->key, ((const MapEntry *)b)->key);
}

Vector map_values(const Map *map) {
    Vector values = {0};

    for (size_t i = 0; i < map->count; i++)
        vector_push(&values, &map->entries[i]);
    vector_sort(&values, compare_keys);

    VECTOR_FOREACH(MapEntry, entry, &values)
        values.items[entry_index] = entry->value;
    return values;
}

void map_done(Map *map) {
    free(map->entries);
    free(map->buckets);
    *map = (Map){0};
}

void map_free_values(Map *map) {
    MAP_FOREACH(void, value, map)
        free(value);
    map_done(map);
}
