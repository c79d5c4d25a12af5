#include "common/shared-text.h"

#include "common/map.h"
#include "common/text.h"

typedef struct Entry {
    size_t references;
    char text[];
} Entry;

static Map entries;

const char *shared_text(const char *text) {
    Entry *entry;

    if (isempty(text))
        return "";

    entry = map_get(&entries, text);
    if (!entry) {
        size_t size = strlen(text) + 1;

        entry = xcalloc(1, sizeof(Entry) + size);
        memcpy(entry->text, text, size);
        map_put(&entries, entry->text, entry);
    }

    entry->references++;
    return entry->text;
}

void shared_text_release(const char *shared) {
    Entry *entry = isempty(shared) ? NULL : (Entry *)(shared - offsetof(Entry, text));

    if (entry && --entry->references == 0)
        free(map_remove(&entries, shared));
}

void shared_text_replace(const char **target, const char *text) {
    if (!*target || !streq(*target, text))
        shared_text_release(TAKE_VALUE(*target, shared_text(text)));
}
