#include "node-agent/guest/history.h"

#include "lib/base/base.h"

static size_t size_in_all;

/* Pages that a short output never reaches take no memory. */
static void allocate(History *history) {
    size_t share = (HISTORY_SIZE_IN_ALL - MIN(size_in_all, HISTORY_SIZE_IN_ALL)) / 4;

    history->size = MIN(MAX(share, HISTORY_SIZE_MIN), HISTORY_SIZE_MAX);
    history->ring = must(malloc(history->size));
    size_in_all += history->size;
}

void history_add(History *history, const char *data, size_t size) {
    if (size > 0 && !history->ring)
        allocate(history);

    while (size > 0) {
        size_t at = history->end % history->size, part = MIN(size, history->size - at);

        memcpy(history->ring + at, data, part);
        history->end += part;
        data += part;
        size -= part;
    }
}

ProtobufCBinaryData history_read(const History *history, uint64_t offset, size_t limit) {
    size_t at;

    if (offset >= history->end || history->end - offset > history->size)
        return (ProtobufCBinaryData){0};

    at = offset % history->size;
    return (ProtobufCBinaryData){.data = history->ring + at,
                                 .len = MIN(MIN(history->end - offset, history->size - at), limit)};
}

void history_done(History *history) {
    size_in_all -= history->size;
    free(history->ring);
    *history = (History){0};
}
