/* The little that the store needs of a database. Its SQL keeps to what SQLite and PostgreSQL share, with
 * parameters written $1, $2, ... in the order of their first use. */
#pragma once

#include "common/error.h"

typedef struct Database Database;

typedef struct Value {
    char *text; /* NULL for a number */
    int64_t number;
} Value;

/* The values last until the callback returns. A negative return ends the query, and is its result. */
typedef int (*RowCallback)(const Value *values, size_t count, void *userdata);

/* Changes nothing in the file. */
int database_open(const char *path, bool create, Database **ret, Error *error);

/* From here on, a commit that has returned survives a power cut. */
int database_make_durable(Database *database, Error *error);

int database_has_table(Database *database, const char *name, Error *error);

/* Several statements, with no parameters and no rows. */
int database_run(Database *database, const char *sql, Error *error);

/* `on_row` may be NULL. */
int database_query(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                   void *userdata, Error *error);

void database_free(Database *database);
DEFINE_CLEANUP(Database *, database_free)
