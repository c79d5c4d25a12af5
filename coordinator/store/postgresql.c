/* The driver for PostgreSQL.
 *
 * The lead is an advisory lock on the very connection that writes, so whoever has lost it cannot write. That connection
 * is never made anew. Nor is it pipelined: between the statements of a pipeline no idle timeout runs, and a leader that
 * froze there would keep the lock. */
#include <arpa/inet.h>
#include <glib.h>
#include <postgresql/libpq-fe.h>

#include "coordinator/store/database.h"
#include "coordinator/store/driver.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#define SERVER_VERSION_MIN 140000 /* the first with idle_session_timeout */
#define LEAD_LOCK "491327482228"  /* "refit" in ASCII */

/* From the server's catalogue of types. */
enum {
    BYTEA_TYPE = 17,
    BIGINT_TYPE = 20,
};

enum {
    TEXT_FORMAT,
    BINARY_FORMAT
};

typedef struct Prepared {
    char *sql, *name;
} Prepared;

typedef struct Postgresql {
    Database database;
    PGconn *connection;
    Map statements; /* by their SQL */
} Postgresql;

DEFINE_CLEANUP(PGresult *, PQclear)

static int fail(const Postgresql *postgresql, Error *error) {
    _cleanup_free_ char *reason = xstrdup(PQerrorMessage(postgresql->connection));

    reason[strcspn(reason, "\n")] = '\0';
    return error_set(error, -EIO, "PostgreSQL: %s", reason);
}

static bool has_worked(const PGresult *result) {
    ExecStatusType status = PQresultStatus(result);

    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
}

static int run(Database *database, const char *sql, Error *error) {
    Postgresql *postgresql = (Postgresql *)database;
    _cleanup_(PQclearp) PGresult *result = PQexec(postgresql->connection, sql);

    return has_worked(result) ? 0 : fail(postgresql, error);
}

static void ignore_notice(void *userdata, const char *message) {
}

/* A password with a bare '/' or '@' would be read in part as the host or the port, which errors name. */
static bool has_stray_at_sign(const char *url) {
    const char *authority = url + strcspn(url, "/") + 2, *at_sign = strrchr(authority, '@');

    return at_sign && at_sign != authority + strcspn(authority, "/@");
}

/* A pooler can hand one session to several clients, and each would then hold the lead's lock. It gives itself away by
 * making up the process id that it tells its client. */
static int check_is_direct(Postgresql *postgresql, Error *error) {
    _cleanup_(PQclearp) PGresult *result = PQexec(postgresql->connection, "SELECT pg_backend_pid()");
    _cleanup_free_ char *announced = xasprintf("%d", PQbackendPID(postgresql->connection));

    if (!has_worked(result) || PQntuples(result) != 1)
        return fail(postgresql, error);
    if (!streq(PQgetvalue(result, 0, 0), announced))
        return error_set(error, -EPROTO,
                         "the database's URL leads to a connection pooler, behind which two coordinators could both "
                         "lead; give the address of PostgreSQL itself");
    return 0;
}

static bool is_on_this_host(const char *host) {
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return host[0] == '/' || host[0] == '@' || streq(host, "localhost") || streq(host, "::1");
}

/* The database holds the coordinator's keys, and libpq's own default would send them to whoever answers. NULL
 * leaves the choice to libpq. */
static const char *default_ssl_mode(const PQconninfoOption *options) {
    if (getenv("PGSSLMODE"))
        return NULL;

    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        bool names_hosts = streq(option->keyword, "host") || streq(option->keyword, "hostaddr");
        _cleanup_strings_ Vector hosts = list_split(names_hosts && option->val ? option->val : "");

        VECTOR_FOREACH(const char, host, &hosts)
            if (!is_on_this_host(host))
                return "verify-full";
    }
    return NULL;
}

/* What the URL says overrides the settings before it. libpq's own complaint about a bad one would quote it. */
static int open_connection(Database *database, Access access, Error *error) {
    PQconninfoOption *options = PQconninfoParse(database->location, NULL);
    const char *const keys[] = {"connect_timeout",  "keepalives_idle",  "keepalives_interval",
                                "tcp_user_timeout", "application_name", "sslmode",
                                "dbname",           "client_encoding",  NULL};
    const char *const values[] = {
        "10", "10", "5", "30000", "refit-coordinator", default_ssl_mode(options), database->location, "UTF8", NULL};
    bool is_url = options;
    Postgresql *postgresql = (Postgresql *)database;
    const char *encoding;
    int r;

    PQconninfoFree(options);
    if (!is_url || has_stray_at_sign(database->location))
        return error_set(error, -EINVAL,
                         "the database's URL must look like postgresql://refit@db.example.com/refit; "
                         "percent-encode a password, or keep it in a passfile");

    postgresql->connection = must(PQconnectdbParams(keys, values, true));
    if (PQstatus(postgresql->connection) != CONNECTION_OK)
        return fail(postgresql, error);
    PQsetNoticeProcessor(postgresql->connection, ignore_notice, NULL);

    r = check_is_direct(postgresql, error);
    if (r < 0)
        return r;

    if (PQserverVersion(postgresql->connection) < SERVER_VERSION_MIN)
        return error_set(error, -EPROTO, "PostgreSQL is older than version 14");

    encoding = text_or(PQparameterStatus(postgresql->connection, "server_encoding"), "");
    if (!streq(encoding, "UTF8") && !streq(encoding, "SQL_ASCII"))
        return error_set(error, -EPROTO, "the database has the encoding %s; make it with ENCODING 'UTF8'", encoding);

    /* A replica would grant the lock to a second leader. */
    if (streq(text_or(PQparameterStatus(postgresql->connection, "in_hot_standby"), ""), "on"))
        return error_set(error, -EROFS, "PostgreSQL is a replica; add target_session_attrs=primary to the URL");
    return run(database, "SET statement_timeout = 0", error);
}

/* The timeouts come first, so that there is no moment at which the lock is held without them. */
static int try_lead(Database *database, usec_t timeout, Error *error) {
    unsigned milliseconds = (unsigned)(timeout / USEC_PER_MSEC);
    _cleanup_free_ char *settings = xasprintf("SET idle_session_timeout = %u; SET tcp_user_timeout = %u;"
                                              "SET idle_in_transaction_session_timeout = %u",
                                              milliseconds, milliseconds, milliseconds);
    int64_t is_ours = 0;
    int r;

    r = run(database, settings, error);
    if (r < 0)
        return r;

    r = database_read_number(database, "SELECT pg_try_advisory_lock(" LEAD_LOCK ")::int::bigint", NULL, &is_ours,
                             error);
    if (r < 0)
        return r;

    database->socket_fd = PQsocket(((Postgresql *)database)->connection);
    database->lead_timeout_usec = is_ours ? timeout : 0;
    return is_ours != 0;
}

static const Prepared *prepare(Postgresql *postgresql, const char *sql) {
    Prepared *prepared = map_get(&postgresql->statements, sql);
    _cleanup_(PQclearp) PGresult *result = NULL;
    _cleanup_free_ char *name = NULL;

    if (prepared)
        return prepared;

    name = xasprintf("s%zu", postgresql->statements.count);
    result = PQprepare(postgresql->connection, name, sql, 0, NULL);
    if (!has_worked(result))
        return NULL;

    prepared = xmemdup(&(Prepared){.sql = xstrdup(sql), .name = TAKE_PTR(name)}, sizeof(Prepared));
    map_put(&postgresql->statements, prepared->sql, prepared);
    return prepared;
}

/* The server refuses broken UTF-8, and no text may be able to stop the coordinator. */
static char *format_parameter(const Value *value) {
    char *valid, *copy;

    if (!value->text)
        return xasprintf("%" PRId64, value->number);

    valid = g_utf8_make_valid(value->text, -1);
    copy = xstrdup(valid);
    g_free(valid);
    return copy;
}

static bool send_query(Postgresql *postgresql, const Prepared *prepared, const Value *parameters, size_t count) {
    _cleanup_strings_ Vector texts = {0};
    int sizes[COLUMNS_MAX], formats[COLUMNS_MAX];
    const char *data[COLUMNS_MAX];

    for (size_t i = 0; i < count; i++) {
        sizes[i] = (int)parameters[i].size;
        formats[i] = sizes[i] > 0 ? BINARY_FORMAT : TEXT_FORMAT;
        data[i] = sizes[i] > 0 ? parameters[i].text : format_parameter(&parameters[i]);
        if (sizes[i] == 0)
            vector_push(&texts, data[i]);
    }

    return PQsendQueryPrepared(postgresql->connection, prepared->name, (int)count, data, sizes, formats,
                               BINARY_FORMAT) &&
           PQsetSingleRowMode(postgresql->connection);
}

static int pass_row(const PGresult *result, RowCallback on_row, void *userdata) {
    int count = MIN(PQnfields(result), COLUMNS_MAX);
    Value values[COLUMNS_MAX];

    for (int i = 0; i < count; i++) {
        size_t size = (size_t)PQgetlength(result, 0, i);
        char *data = PQgetvalue(result, 0, i);
        uint64_t number = 0;

        if (PQftype(result, i) == BIGINT_TYPE) {
            memcpy(&number, data, MIN(size, sizeof(number)));
            values[i] = (Value){.number = (int64_t)be64toh(number)};
        } else
            values[i] = (Value){.text = data, .size = PQftype(result, i) == BYTEA_TYPE ? size : 0};
    }
    return on_row(values, (size_t)count, userdata);
}

static int query(Database *database, const char *sql, const Value *parameters, size_t count, RowCallback on_row,
                 void *userdata, Error *error) {
    Postgresql *postgresql = (Postgresql *)database;
    const Prepared *prepared = prepare(postgresql, sql);
    int r = 0;

    if (!prepared || !send_query(postgresql, prepared, parameters, count))
        return fail(postgresql, error);

    /* Every result must be taken before the connection can be used again. */
    for (PGresult *result; (result = PQgetResult(postgresql->connection)); PQclear(result)) {
        if (r < 0)
            continue;

        if (!has_worked(result))
            r = fail(postgresql, error);
        else if (on_row && PQntuples(result) > 0)
            r = pass_row(result, on_row, userdata);
    }
    return MIN(r, 0);
}

static void close_connection(Database *database) {
    Postgresql *postgresql = (Postgresql *)database;

    MAP_FOREACH(Prepared, prepared, &postgresql->statements) {
        free(prepared->sql);
        free(prepared->name);
        free(prepared);
    }
    map_done(&postgresql->statements);
    PQfinish(postgresql->connection);
}

const Driver postgresql_driver = {
    .size = sizeof(Postgresql),
    .durable_sql = "SELECT set_config('synchronous_commit', 'on', false)"
                   " WHERE current_setting('synchronous_commit') IN ('off', 'local', 'remote_write')",
    .snapshot_sql = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1",
    .count_tables_sql = "SELECT COUNT(to_regclass($1))",
    .row_key_sql = "BIGINT PRIMARY KEY",
    .join_words_sql = "string_agg",
    .has_arrays = true,
    .open = open_connection,
    .try_lead = try_lead,
    .run = run,
    .query = query,
    .close = close_connection,
};
