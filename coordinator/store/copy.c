#include "coordinator/store/copy.h"

#include "coordinator/model/paths.h"
#include "coordinator/model/record.h"
#include "coordinator/store/database.h"
#include "coordinator/store/migrations.h"
#include "coordinator/store/shared-files.h"
#include "coordinator/store/statements.h"
#include "lib/base/text.h"
#include "lib/bundle/bundle.h"

typedef struct Copying {
    Database *to;
    const char *upsert;
    Error *error;
} Copying;

int database_has_fleet(Database *database, Error *error) {
    int version = migrations_check(database, migrations, error);
    int64_t count = 0;
    int r;

    if (version <= 0)
        return version;

    r = database_read_number(database, "SELECT COUNT(*) FROM fleet", NULL, &count, error);
    if (r < 0)
        return r;

    return count > 0;
}

typedef struct Checking {
    const char *folder;
    Error *error;
} Checking;

static int check_file(const Value *values, size_t count, void *userdata) {
    const Checking *checking = userdata;
    _cleanup_free_ char *path = xasprintf("%s/%s/%s", checking->folder, values[0].text, values[1].text);
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    Digest digest = {0};

    if (streq(values[0].text, IMAGES_FOLDER))
        digest_of_file(path, &digest, NULL);
    else if (bundle_open(path, NULL, &bundle, &(Error){0}) >= 0)
        digest = bundle->digest;

    if (!streq(digest.hex, values[1].text))
        return error_set(checking->error, -EIO,
                         "the file of %s " DIGEST_SHORT " is missing or damaged; give it to Refit again",
                         streq(values[0].text, IMAGES_FOLDER) ? "image" : "kernel", values[1].text);
    return 0;
}

int database_check_files(Database *database, const char *folder, Error *error) {
    return database_query(database,
                          "SELECT '" KERNELS_FOLDER "', digest FROM kernels UNION SELECT '" IMAGES_FOLDER
                          "', digest FROM images",
                          NULL, 0, check_file, &(Checking){.folder = folder, .error = error}, error);
}

static int copy_row(const Value *values, size_t count, void *userdata) {
    const Copying *copying = userdata;

    return database_query(copying->to, copying->upsert, values, count, NULL, NULL, copying->error);
}

static int copy_all(Database *to, void *from, Error *error) {
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        _cleanup_(statements_done) Statements statements = statements_make(record_types[kind]);
        Copying copying = {.to = to, .upsert = statements.upsert, .error = error};
        int r;

        r = database_query(from, statements.select, NULL, 0, copy_row, &copying, error);
        if (r < 0)
            return r;
    }
    return database_is_shared(to->location) ? shared_files_put_all(to, error) : 0;
}

int database_copy(Database *from, Database *to, Error *error) {
    int r;

    r = migrations_apply(to, migrations, error);
    if (r < 0)
        return r;

    return database_transact(to, copy_all, from, error);
}
