/* Statements with their values, packed one after another until they are run. */
#pragma once

#include "coordinator/store/driver.h"
#include "coordinator/store/statements.h"
#include "lib/base/buffer.h"

typedef struct Writes {
    Buffer bytes;
    size_t count;
} Writes;

/* Copies the values, which are texts and numbers. `sql` must outlast the list. */
void writes_add(Writes *writes, const char *sql, const Value *values, size_t count);

/* In order, up to the first that fails. */
int writes_run(const Writes *writes, Database *database, Error *error);

/* The same, for a list that has only the upserts and deletions of `statements`. A server gets many in one round trip.
 */
int writes_merge(const Writes *writes, const Statements *statements, Database *database, Error *error);

void writes_done(Writes *writes);
