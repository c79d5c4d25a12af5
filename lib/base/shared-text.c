#include "lib/base/shared-text.h"

#include "lib/base/map.h"
#include "lib/base/text.h"

typedef struct Entry {
    size_t references;
    char text[];
} Entry;

static Map entries;

/* A few texts make up nearly all that is asked for, and this finds them without a keyed hash. */
static Entry *recent[256];

static Entry **recent_slot(const char *text) {
    uint8_t slot = 0;

    for (size_t i = 0; i < 6 && text[i]; i++)
        slot = (uint8_t)(31 * slot + text[i]);
    return &recent[slot];
}

const char *shared_text(const char *text) {
    Entry **slot = recent_slot(text_or(text, "")), *entry;

    if (isempty(text))
        return "";

    entry = *slot && streq((*slot)->text, text) ? *slot : map_get(&entries, text);
    if (!entry) {
        size_t size = strlen(text) + 1;

        entry = xcalloc(1, sizeof(Entry) + size);
        memcpy(entry->text, text, size);
        map_put(&entries, entry->text, entry);
    }

    *slot = entry;
    entry->references++;
    return entry->text;
}

void shared_text_release(const char *shared) {
    Entry *entry = isempty(shared) ? NULL : (Entry *)(shared - offsetof(Entry, text));

    if (entry && --entry->references == 0) {
        *recent_slot(shared) = NULL;
        free(map_remove(&entries, shared));
    }
}

void shared_text_replace(const char **target, const char *text) {
    if (!*target || !streq(*target, text))
        shared_text_release(TAKE_VALUE(*target, shared_text(text)));
}
