/* Statements with their values, packed one after another until they are run. */
#pragma once

#include "coordinator/store/driver.h"
#include "lib/base/buffer.h"

typedef struct Writes {
    Buffer bytes;
} Writes;

/* Copies the values, which are texts and numbers. `sql` must outlast the list. */
void writes_add(Writes *writes, const char *sql, const Value *values, size_t count);

static inline bool writes_are_empty(const Writes *writes) {
    return writes->bytes.size == 0;
}

/* In order, up to the first that fails. */
int writes_run(const Writes *writes, Database *database, Error *error);
void writes_done(Writes *writes);
