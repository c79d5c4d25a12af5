#include "coordinator/store/copy.h"

#include "coordinator/store/migrations.h"
#include "coordinator/store/shared-files.h"
#include "coordinator/store/statements.h"

typedef struct Copying {
    Database *to;
    const char *upsert;
    Error *error;
} Copying;

int database_has_fleet(Database *database, Error *error) {
    int version = migrations_check(database, migrations, error);
    int64_t count = 0;

    if (version <= 0)
        return version;
    return database_read_number(database, "SELECT COUNT(*) FROM fleet", NULL, &count, error) ?: count > 0;
}

static int copy_row(const Value *values, size_t count, void *userdata) {
    const Copying *copying = userdata;

    return database_query(copying->to, copying->upsert, values, count, NULL, NULL, copying->error);
}

int database_copy(Database *from, Database *to, Error *error) {
    int r = migrations_apply(to, migrations, error) ?: database_run(to, "BEGIN", error);

    for (RecordKind kind = 0; r >= 0 && kind < RECORD_KIND_COUNT; kind++) {
        _cleanup_(statements_done) Statements statements = statements_make(&record_types[kind]);

        r = database_query(from, statements.select, NULL, 0, copy_row, &(Copying){to, statements.upsert, error}, error);
    }
    if (r >= 0 && database_is_shared(to->location))
        r = shared_files_put_all(to, error);
    if (r >= 0)
        r = database_run(to, "COMMIT", error);
    if (r < 0)
        database_run(to, "ROLLBACK", NULL);
    return r;
}
