#include "coordinator/store/database.h"

#include "lib/base/text.h"

bool database_is_shared(const char *location) {
    return startswith(location, "postgresql://") || startswith(location, "postgres://");
}

int database_open(const char *location, Access access, Database **ret, Error *error) {
    const Driver *driver = database_is_shared(location) ? &postgresql_driver : &sqlite_driver;
    _cleanup_(database_freep) Database *database = xcalloc(1, driver->size);
    int r;

    *database = (Database){.driver = driver, .location = xstrdup(location)};
    r = driver->open(database, access, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(database);
    return 0;
}

int database_try_lead(Database *database, usec_t timeout, Error *error) {
    return database->driver->try_lead ? database->driver->try_lead(database, timeout, error) : 1;
}

int database_make_durable(Database *database, Error *error) {
    return database_run(database, database->driver->durable_sql, error);
}

int database_hold_snapshot(Database *database, Error *error) {
    return database_run(database, database->driver->snapshot_sql, error);
}

int database_has_table(Database *database, const char *name, Error *error) {
    int64_t count = 0;
    int r;

    r = database_read_number(database, database->driver->count_tables_sql, name, &count, error);
    if (r < 0)
        return r;

    return count > 0;
}

int database_run(Database *database, const char *sql, Error *error) {
    return database->driver->run(database, sql, error);
}

int database_transact(Database *database, int (*change)(Database *database, void *userdata, Error *error),
                      void *userdata, Error *error) {
    int r;

    r = database_run(database, "BEGIN", error);
    if (r < 0)
        return r;

    r = change(database, userdata, error);
    if (r < 0) {
        database_run(database, "ROLLBACK", NULL);
        return r;
    }

    r = database_run(database, "COMMIT", error);
    if (r < 0)
        database_run(database, "ROLLBACK", NULL);
    return r;
}

int database_query(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                   void *userdata, Error *error) {
    assert(count <= COLUMNS_MAX);
    return database->driver->query(database, sql, parameters, count, on_row, userdata, error);
}

static int take_number(const Value *values, size_t count, void *userdata) {
    *(int64_t *)userdata = values[0].number;
    return 0;
}

int database_read_number(Database *database, const char *sql, const char *parameter, int64_t *ret, Error *error) {
    return database_query(database, sql, &(Value){.text = (char *)parameter}, parameter ? 1 : 0, take_number, ret,
                          error);
}

void database_free(Database *database) {
    if (!database)
        return;

    database->driver->close(database);
    text_wipep(&database->location);
    free(database);
}
