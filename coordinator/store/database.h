/* The little that the store needs of a database. Its SQL keeps to what SQLite and PostgreSQL share, with
 * parameters written $1, $2, ... in the order of their first use. */
#pragma once

#include "coordinator/store/driver.h"

#define COLUMNS_MAX 128

/* Whether it is a PostgreSQL URL, and not the path of a SQLite file. */
bool database_is_shared(const char *location);

/* Changes nothing in the database. No error quotes a URL, which may hold a password. */
int database_open(const char *location, Access access, Database **ret, Error *error);

/* 1 if this connection now has the lead, which it keeps until it ends or is idle for `timeout`. 0 if another has. */
int database_try_lead(Database *database, usec_t timeout, Error *error);

/* From here on, a commit that has returned survives a power cut. */
int database_make_durable(Database *database, Error *error);

/* From here on, it reads the database as it is now. */
int database_hold_snapshot(Database *database, Error *error);

int database_has_table(Database *database, const char *name, Error *error);

/* Several statements, with no parameters and no rows. */
int database_run(Database *database, const char *sql, Error *error);

/* Calls `change` in a transaction, which is committed unless that fails. */
int database_transact(Database *database, int (*change)(Database *database, void *userdata, Error *error),
                      void *userdata, Error *error);

/* `on_row` may be NULL. */
int database_query(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                   void *userdata, Error *error);

/* For a query that gives one number. `parameter` may be NULL. */
int database_read_number(Database *database, const char *sql, const char *parameter, int64_t *ret, Error *error);

void database_free(Database *database);
DEFINE_CLEANUP(Database *, database_free)
