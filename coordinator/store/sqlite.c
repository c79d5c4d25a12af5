/* The driver for SQLite. Only one connection may write: some versions corrupt a WAL database when two do. */
#include <sqlite3.h>

#include "coordinator/store/database.h"
#include "coordinator/store/driver.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

typedef struct Sqlite {
    Database database;
    sqlite3 *handle;
    Map statements;     /* by their SQL */
    sqlite3_stmt *last; /* which is often the next too */
} Sqlite;

static int fail(const Sqlite *sqlite, Error *error) {
    return error_set(error, -EIO, "%s: %s", sqlite->database.location, sqlite3_errmsg(sqlite->handle));
}

static int open_file(Database *database, Access access, Error *error) {
    static const int flags[] = {
        [ACCESS_READ] = SQLITE_OPEN_READONLY,
        [ACCESS_WRITE] = SQLITE_OPEN_READWRITE,
        [ACCESS_CREATE] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
    };
    Sqlite *sqlite = (Sqlite *)database;

    if (sqlite3_open_v2(database->location, &sqlite->handle, flags[access] | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return fail(sqlite, error);

    sqlite3_busy_timeout(sqlite->handle, 10000);
    return 0;
}

static int run(Database *database, const char *sql, Error *error) {
    Sqlite *sqlite = (Sqlite *)database;

    return sqlite3_exec(sqlite->handle, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(sqlite, error);
}

static sqlite3_stmt *prepare(Sqlite *sqlite, const char *sql) {
    sqlite3_stmt *statement =
        sqlite->last && streq(sqlite3_sql(sqlite->last), sql) ? sqlite->last : map_get(&sqlite->statements, sql);

    if (!statement && sqlite3_prepare_v2(sqlite->handle, sql, -1, &statement, NULL) == SQLITE_OK)
        map_put(&sqlite->statements, sqlite3_sql(statement), statement);
    return sqlite->last = statement;
}

static int pass_row(sqlite3_stmt *statement, RowCallback on_row, void *userdata) {
    int count = MIN(sqlite3_column_count(statement), COLUMNS_MAX);
    Value values[COLUMNS_MAX] __attribute__((uninitialized));

    for (int i = 0; i < count; i++) {
        sqlite3_value *value = sqlite3_column_value(statement, i);

        values[i] = sqlite3_value_type(value) == SQLITE_TEXT ? (Value){.text = (char *)sqlite3_value_text(value)}
                                                             : (Value){.number = sqlite3_value_int64(value)};
    }
    return on_row(values, (size_t)count, userdata);
}

static int pass_rows(Sqlite *sqlite, sqlite3_stmt *statement, RowCallback on_row, void *userdata, Error *error) {
    int result;

    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
        int r = on_row ? pass_row(statement, on_row, userdata) : 0;

        if (r < 0)
            return r;
    }
    return result == SQLITE_DONE ? 0 : fail(sqlite, error);
}

static int query(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                 void *userdata, Error *error) {
    Sqlite *sqlite = (Sqlite *)database;
    sqlite3_stmt *statement = prepare(sqlite, sql);
    int r;

    if (!statement)
        return fail(sqlite, error);

    for (int i = 0; i < (int)count; i++) {
        assert(parameters[i].size == 0); /* files stay beside a SQLite database */
        if (parameters[i].text)
            sqlite3_bind_text(statement, i + 1, parameters[i].text, -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, i + 1, parameters[i].number);
    }

    r = pass_rows(sqlite, statement, on_row, userdata, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return r;
}

static void close_file(Database *database) {
    Sqlite *sqlite = (Sqlite *)database;

    MAP_FOREACH(sqlite3_stmt, statement, &sqlite->statements)
        sqlite3_finalize(statement);
    map_done(&sqlite->statements);
    sqlite3_close(sqlite->handle);
}

const Driver sqlite_driver = {
    .size = sizeof(Sqlite),
    .durable_sql = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32768",
    .snapshot_sql = "BEGIN; SELECT COUNT(*) FROM sqlite_master",
    .count_tables_sql = "SELECT COUNT(*) FROM sqlite_master WHERE type = 'table' AND name = $1",
    .row_key_sql = "INTEGER PRIMARY KEY",
    .join_words_sql = "group_concat",
    .open = open_file,
    .run = run,
    .query = query,
    .close = close_file,
};
