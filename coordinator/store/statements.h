/* The SQL for one kind of record. Parameters and columns are in the order of its attributes. */
#pragma once

#include "coordinator/model/attribute.h"

typedef struct Statements {
    char *select, *order, *upsert, *delete;
} Statements;

Statements statements_make(const RecordType *type);
void statements_done(Statements *statements);
