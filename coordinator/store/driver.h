/* What differs between the databases behind database.h. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/error.h"

/* One connection, for one thread at a time. It is the first member of its driver's own struct. */
typedef struct Database {
    const struct Driver *driver;
    char *location;
    usec_t lead_timeout_usec; /* 0 unless it has a lead that it can lose */
    int socket_fd;            /* of such a connection */
} Database;

typedef struct Value {
    char *text; /* NULL for a number */
    int64_t number;
    size_t size; /* if not 0, `text` is this many bytes of any kind */
} Value;

/* The values last until the callback returns. A negative return ends the query, and is its result. */
typedef int (*RowCallback)(const Value *values, size_t count, void *userdata);

typedef enum Access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_CREATE,
} Access;

typedef struct Driver {
    size_t size; /* of its struct */
    const char *durable_sql, *snapshot_sql, *count_tables_sql;
    const char *row_key_sql;    /* for a key of 64 bits by which the rows are laid out */
    const char *join_words_sql; /* the aggregate that joins texts */
    bool has_arrays;

    int (*open)(Database *database, Access access, Error *error);
    int (*try_lead)(Database *database, usec_t timeout, Error *error); /* NULL if there can be no rival */
    int (*run)(Database *database, const char *sql, Error *error);
    int (*query)(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                 void *userdata, Error *error);
    void (*close)(Database *database);
} Driver;

extern const Driver sqlite_driver, postgresql_driver;
