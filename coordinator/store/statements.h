/* The SQL for one kind of record. Parameters and columns are in the order of its attributes. */
#pragma once

#include "coordinator/model/attribute.h"

typedef struct Statements {
    char *select, *order, *upsert, *delete;

    /* Many of those at once, in PostgreSQL, or NULL. It takes an array that says which rows are deletions, and then one
     * for each column. Of several rows with one key, the last counts. */
    char *merge;
    size_t column_count;
} Statements;

Statements statements_make(const RecordType *type);
void statements_done(Statements *statements);
