/* What differs between the databases behind database.h. */
#pragma once

#include "coordinator/store/database.h"

typedef struct Driver {
    size_t size; /* of its struct */
    const char *durable_sql, *snapshot_sql, *count_tables_sql;
    const char *row_key_sql; /* for a key of 64 bits by which the rows are laid out */

    int (*open)(Database *database, Access access, Error *error);
    int (*try_lead)(Database *database, usec_t timeout, Error *error); /* NULL if there can be no rival */
    int (*run)(Database *database, const char *sql, Error *error);
    int (*query)(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                 void *userdata, Error *error);
    void (*close)(Database *database);
} Driver;

extern const Driver sqlite_driver, postgresql_driver;
