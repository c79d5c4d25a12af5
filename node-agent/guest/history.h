/* The end of a stream's output that has been acknowledged. An edge that dies takes some output with it, and its client
 * then asks for that again. */
#pragma once

#include "proto/task.pb-c.h"

/* One stream gets a quarter of what is left of the total, within these bounds. */
#define HISTORY_SIZE_MIN (512 * KIB)
#define HISTORY_SIZE_MAX (2 * MIB)
#define HISTORY_SIZE_IN_ALL (8 * MIB)

typedef struct History {
    uint8_t *ring; /* NULL until it has something */
    size_t size;
    uint64_t end; /* the stream's offset after it */
} History;

void history_add(History *history, const char *data, size_t size);

/* Up to `limit` bytes from that offset on, or none if it no longer has them. They point into it. */
ProtobufCBinaryData history_read(const History *history, uint64_t offset, size_t limit);

void history_done(History *history);
