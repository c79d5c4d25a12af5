#include "lib/client/audit.h"

Digest audit_hash(const char *previous, const json_t *entry) {
    static const char *const texts[] = {"time", "actor", "action", "subject", "detail"};
    _cleanup_free_ char *numbers = xasprintf("%" PRIu64 " %" PRIu64 " %d", json_count_at(entry, "id"),
                                             json_count_at(entry, "incident"), json_is_true(json_at(entry, "drill")));
    Hasher hasher = hasher_start();

    hasher_add_text(&hasher, "refit audit v1");
    hasher_add_text(&hasher, previous);
    hasher_add_text(&hasher, numbers);
    ARRAY_FOREACH(key, texts, ELEMENTSOF(texts))
        hasher_add_text(&hasher, json_text_at(entry, *key));
    return hasher_finish(&hasher);
}
