/* database.h on SQLite. There is one connection: some versions corrupt a WAL database when two write. */
#include <sqlite3.h>

#include "common/map.h"
#include "coordinator/store/database.h"

#define COLUMNS_MAX 64

struct Database {
    sqlite3 *handle;
    char *path;
    Map statements; /* by their SQL */
};

static int fail(const Database *database, Error *error) {
    return error_set(error, -EIO, "%s: %s", database->path, sqlite3_errmsg(database->handle));
}

int database_open(const char *path, bool create, Database **ret, Error *error) {
    _cleanup_(database_freep) Database *database = new0(Database);

    database->path = xstrdup(path);
    if (sqlite3_open_v2(path, &database->handle, SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0), NULL) !=
        SQLITE_OK)
        return fail(database, error);

    sqlite3_busy_timeout(database->handle, 10000);
    *ret = TAKE_PTR(database);
    return 0;
}

int database_run(Database *database, const char *sql, Error *error) {
    return sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(database, error);
}

int database_make_durable(Database *database, Error *error) {
    return database_run(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", error);
}

static int note_row(const Value *values, size_t count, void *userdata) {
    *(bool *)userdata = true;
    return 0;
}

int database_has_table(Database *database, const char *name, Error *error) {
    bool found = false;
    int r = database_query(database, "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = $1",
                           &(Value){(char *)name}, 1, note_row, &found, error);

    return r < 0 ? r : found;
}

static sqlite3_stmt *prepare(Database *database, const char *sql) {
    sqlite3_stmt *statement = map_get(&database->statements, sql);

    if (!statement && sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL) == SQLITE_OK)
        map_put(&database->statements, sqlite3_sql(statement), statement);
    return statement;
}

static int pass_row(sqlite3_stmt *statement, RowCallback on_row, void *userdata) {
    int count = MIN(sqlite3_column_count(statement), COLUMNS_MAX);
    Value values[COLUMNS_MAX] = {0};

    for (int i = 0; i < count; i++) {
        if (sqlite3_column_type(statement, i) == SQLITE_TEXT)
            values[i].text = (char *)sqlite3_column_text(statement, i);
        else
            values[i].number = sqlite3_column_int64(statement, i);
    }
    return on_row(values, (size_t)count, userdata);
}

int database_query(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                   void *userdata, Error *error) {
    sqlite3_stmt *statement = prepare(database, sql);
    int r = 0, result = SQLITE_DONE;

    if (!statement)
        return fail(database, error);

    for (int i = 0; i < (int)count; i++) {
        if (parameters[i].text)
            sqlite3_bind_text(statement, i + 1, parameters[i].text, -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, i + 1, parameters[i].number);
    }

    while (r >= 0 && (result = sqlite3_step(statement)) == SQLITE_ROW)
        r = on_row ? pass_row(statement, on_row, userdata) : 0;
    if (r >= 0 && result != SQLITE_DONE)
        r = fail(database, error);

    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return r;
}

void database_free(Database *database) {
    if (!database)
        return;

    MAP_FOREACH(sqlite3_stmt, statement, &database->statements)
        sqlite3_finalize(statement);
    map_done(&database->statements);
    sqlite3_close(database->handle);
    free(database->path);
    free(database);
}
