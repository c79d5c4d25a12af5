#include "lib/base/sorted-map.h"

#include "lib/base/text.h"

#define BLOCK_ENTRIES 256

typedef struct Block {
    size_t count;
    SortedEntry entries[BLOCK_ENTRIES];
} Block;

static Block *block_at(const SortedMap *map, size_t index) {
    return index < map->blocks.count ? map->blocks.items[index] : NULL;
}

SortedCursor sorted_map_seek(const SortedMap *map, const char *key) {
    SortedCursor cursor = {.map = map};
    const Block *block;

    /* The last block that starts at or before the key, or else the first. */
    for (size_t end = map->blocks.count; end - cursor.block > 1;) {
        size_t middle = (cursor.block + end) / 2;

        if (strcmp(block_at(map, middle)->entries[0].key, key) <= 0)
            cursor.block = middle;
        else
            end = middle;
    }

    block = block_at(map, cursor.block);
    for (size_t end = block ? block->count : 0; cursor.index < end;) {
        size_t middle = (cursor.index + end) / 2;

        if (strcmp(block->entries[middle].key, key) < 0)
            cursor.index = middle + 1;
        else
            end = middle;
    }
    return cursor;
}

static SortedEntry *entry_with_key(const SortedCursor *cursor, const char *key) {
    Block *block = block_at(cursor->map, cursor->block);

    return block && cursor->index < block->count && streq(block->entries[cursor->index].key, key)
               ? &block->entries[cursor->index]
               : NULL;
}

void *sorted_map_get(const SortedMap *map, const char *key) {
    SortedCursor cursor = sorted_map_seek(map, key);
    const SortedEntry *entry = entry_with_key(&cursor, key);

    return entry ? entry->value : NULL;
}

static void move_tail(Block *from, size_t count, Block *to) {
    from->count -= count;
    memcpy(&to->entries[to->count], &from->entries[from->count], count * sizeof(SortedEntry));
    to->count += count;
}

static void split(SortedMap *map, size_t index) {
    Vector *blocks = &map->blocks;
    Block *second = new0(Block);

    move_tail(block_at(map, index), BLOCK_ENTRIES / 2, second);
    vector_push(blocks, second);
    memmove(&blocks->items[index + 2], &blocks->items[index + 1], (blocks->count - index - 2) * sizeof(void *));
    blocks->items[index + 1] = second;
}

void sorted_map_put(SortedMap *map, SortedEntry entry) {
    SortedCursor cursor = sorted_map_seek(map, entry.key);
    SortedEntry *old = entry_with_key(&cursor, entry.key);
    Block *block;

    if (old) {
        *old = entry;
        return;
    }
    if (map->blocks.count == 0)
        vector_push(&map->blocks, new0(Block));

    block = map->blocks.items[cursor.block];
    memmove(&block->entries[cursor.index + 1], &block->entries[cursor.index],
            (block->count++ - cursor.index) * sizeof(SortedEntry));
    block->entries[cursor.index] = entry;
    if (block->count == BLOCK_ENTRIES)
        split(map, cursor.block);
}

static void remove_block(SortedMap *map, size_t index) {
    free(block_at(map, index));
    vector_remove_at(&map->blocks, index);
}

/* So that keys which come and go leave no long run of blocks that are nearly empty. */
static void merge_with_next(SortedMap *map, size_t index) {
    Block *block = block_at(map, index), *next = block_at(map, index + 1);

    if (!block || !next || block->count + next->count > 3 * BLOCK_ENTRIES / 4)
        return;

    move_tail(next, next->count, block);
    remove_block(map, index + 1);
}

void sorted_map_remove(SortedMap *map, const char *key) {
    SortedCursor cursor = sorted_map_seek(map, key);
    SortedEntry *entry = entry_with_key(&cursor, key);
    Block *block = block_at(map, cursor.block);

    if (!entry)
        return;

    memmove(entry, entry + 1, (--block->count - cursor.index) * sizeof(SortedEntry));
    if (block->count == 0)
        remove_block(map, cursor.block);
    else
        merge_with_next(map, cursor.block);

    if (cursor.block > 0)
        merge_with_next(map, cursor.block - 1);
}

const SortedEntry *sorted_map_next(SortedCursor *cursor, const SortedCursor *end, uint64_t marks) {
    for (const Block *block; cursor->block <= end->block && (block = block_at(cursor->map, cursor->block));) {
        size_t count = cursor->block == end->block ? end->index : block->count;

        for (size_t i = cursor->index; i < count; i++)
            if ((block->entries[i].marks & marks) == marks) {
                cursor->index = i + 1;
                return &block->entries[i];
            }

        cursor->block++;
        cursor->index = 0;
    }
    return NULL;
}

void sorted_map_done(SortedMap *map) {
    VECTOR_FOREACH(Block, block, &map->blocks)
        free(block);
    vector_done(&map->blocks);
}
