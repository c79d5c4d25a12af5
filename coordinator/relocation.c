#include "coordinator/relocation.h"

#include <stdio.h>

#include "coordinator/backup/restore.h"
#include "coordinator/model/paths.h"
#include "coordinator/state.h"
#include "coordinator/store/copy.h"
#include "coordinator/store/database.h"
#include "coordinator/store/driver.h"
#include "coordinator/store/migrations.h"
#include "lib/base/file.h"

#define MOVED_DATABASE_PATH DATABASE_PATH ".moved"

/* The SQLite file is set aside, so that nobody serves from it by mistake. */
static int copy_database(const CoordinatorConfig *config, Error *error) {
    _cleanup_(database_freep) Database *from = NULL, *to = NULL;
    int r;

    r = database_open(DATABASE_PATH, ACCESS_WRITE, &from, error);
    if (r < 0)
        return r;

    r = migrations_apply(from, migrations, error);
    if (r < 0)
        return r;

    r = database_check_files(from, ".", error);
    if (r < 0)
        return r;

    r = state_lead(config, TO_CREATE, &to, error);
    if (r < 0)
        return r;

    return database_copy(from, to, error);
}

static int move_database(const CoordinatorConfig *config, Error *error) {
    int r;

    r = copy_database(config, error);
    if (r < 0)
        return error_prefix(error, r, "%s/" DATABASE_PATH " is not moved", config->state);

    return file_commit(DATABASE_PATH, MOVED_DATABASE_PATH, error);
}

static void print_report(const json_t *report) {
    _cleanup_free_ char *text = json_format(report, true);

    puts(text);
}

int relocate_to_postgresql(const CoordinatorConfig *config, bool json, Error *error) {
    _cleanup_free_ char *old = path_join(config->state, MOVED_DATABASE_PATH);
    _cleanup_json_ json_t *report = JSON_OBJECT({"old_database", json_text(old)});
    int r;

    if (!database_is_shared(config->database))
        return error_set(error, -EINVAL, "set \"database\" in the configuration to the PostgreSQL URL first");

    r = state_enter(config, false, error);
    if (r < 0)
        return r;

    if (!path_exists(DATABASE_PATH)) {
        r = error_set(error, -ENOENT, "%s has no " DATABASE_PATH " to move", config->state);
        if (r < 0)
            return r;
    }

    r = move_database(config, error);
    if (r < 0)
        return r;

    if (json)
        print_report(report);
    else
        printf("The fleet is in PostgreSQL. Its old database is %s, which still holds its keys.\n", old);
    return 0;
}

static int check_no_fleet(const CoordinatorConfig *config, Error *error) {
    _cleanup_(database_freep) Database *database = NULL;

    if (path_exists(DATABASE_PATH))
        return error_set(error, -EEXIST, "%s holds a fleet already; move that folder away first", config->state);
    return database_is_shared(config->database) ? state_lead(config, TO_CREATE, &database, error) : 0;
}

static void explain_restore(const CoordinatorConfig *config, const json_t *report) {
    printf("Restored fleet %s as it was at %.19sZ.\n", json_text_at(report, "fleet"), json_text_at(report, "created"));
    JSON_FOREACH(id, json_at(report, "paused_rollouts"))
        printf("Rollout %lld is paused.\n", json_integer_value(id));
    if (!json_is_true(json_at(report, "has_key")))
        printf("The backup has no key for the secrets. Put that in %s.\n", config->secrets_key_file);
    puts("Tokens that were revoked since then work again: see \"After a restore\" in docs/backups.md.");
}

int relocate_from_backup(const CoordinatorConfig *config, const char *path, bool json, Error *error) {
    _cleanup_free_ char *full_path = realpath(path, NULL);
    _cleanup_json_ json_t *report = NULL;
    int r;

    if (!full_path)
        return error_set(error, -EINVAL, "cannot open %s: %s", path, strerror(errno));

    r = state_enter(config, true, error);
    if (r < 0)
        return r;

    r = check_no_fleet(config, error);
    if (r < 0)
        return r;

    r = backup_restore(full_path, config->secrets_key_file, &report, error);
    if (r < 0)
        return r;

    if (database_is_shared(config->database)) {
        r = move_database(config, error);
        if (r < 0)
            return r;

        r = path_remove(MOVED_DATABASE_PATH, error);
        if (r < 0)
            return r;
    }

    if (json)
        print_report(report);
    else
        explain_restore(config, report);
    return 0;
}
