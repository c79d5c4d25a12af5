#include "coordinator/state.h"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "coordinator/model/paths.h"
#include "coordinator/secrets/vault.h"
#include "coordinator/store/copy.h"
#include "coordinator/store/database.h"
#include "coordinator/store/files.h"
#include "coordinator/store/migrations.h"
#include "coordinator/store/shared-files.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#define STANDBY_POLL_USEC (250 * USEC_PER_MSEC)
#define LEADER_ENDING_USEC USEC_PER_SEC

static const char *describe_place(const CoordinatorConfig *config) {
    return database_is_shared(config->database) ? "the PostgreSQL database" : config->state;
}

static int no_fleet(const CoordinatorConfig *config, Error *error) {
    bool can_move = database_is_shared(config->database) && path_exists(DATABASE_PATH);

    return error_set(error, -ENOENT, "there is no fleet in %s; %s", describe_place(config),
                     can_move ? "--move-database moves this coordinator's there" : "make one with --init");
}

int state_enter(const CoordinatorConfig *config, bool create, Error *error) {
    int r;

    umask(077);
    r = create || database_is_shared(config->database) ? folder_make(config->state, 0700, error) : 0;
    if (r < 0)
        return r;
    if (chdir(config->state) < 0)
        return errno == ENOENT ? no_fleet(config, error)
                               : error_set(error, -errno, "cannot enter %s: %m", config->state);

    r = file_lock(LOCK_PATH, 3 * USEC_PER_SEC, error);
    if (r < 0)
        return r == -EBUSY ? error_set(error, r, "a coordinator is using %s; stop it first", config->state) : r;
    return files_prepare_folders(".", error);
}

/* Its kernels and images would make way for the other fleet's. */
int state_check_no_other_fleet(const CoordinatorConfig *config, Error *error) {
    if (database_is_shared(config->database) && path_exists(DATABASE_PATH))
        return error_set(error, -EEXIST,
                         "%s has a SQLite database too; if PostgreSQL has the fleet, move " DATABASE_PATH
                         " away, and else use --move-database",
                         config->state);
    return 0;
}

static int check_fleet(const CoordinatorConfig *config, Database *database, Purpose purpose, Error *error) {
    int r = database_has_fleet(database, error);

    if (r < 0)
        return error_prefix(error, r, "cannot use %s", describe_place(config));
    if (purpose == TO_CREATE)
        return r > 0 ? error_set(error, -EEXIST,
                                 "%s holds a fleet already; use another, or --recover-admin if only the token is lost",
                                 describe_place(config))
                     : 0;
    return r == 0 ? no_fleet(config, error) : state_check_no_other_fleet(config, error);
}

static int take_key_hash(const Value *values, size_t count, void *userdata) {
    Vault *vault = userdata;

    vault->is_stale = !vault_has_key(vault, values[0].text);
    return 0;
}

int state_check_key(Database *database, const char *path, Error *error) {
    _cleanup_(vault_close) Vault vault = {0};
    int r;

    if (!path_exists(path))
        return error_set(error, -ENOENT,
                         "there is no %s; copy it from another of the fleet's coordinators, or a backup", path);

    r = vault_open(path, false, &vault, error);
    if (r < 0)
        return r;

    if (database_is_shared(database->location)) {
        r = database_query(database, "SELECT key_hash FROM fleet", NULL, 0, take_key_hash, &vault, error);
        if (r < 0)
            return r;
    }

    return vault_check_not_stale(&vault, error);
}

static void show_life(void *userdata) {
    sd_notify(false, "WATCHDOG=1");
}

/* A file that the leader removes while it is being fetched is no fault. */
static int follow_leader(Database *database, Error *error) {
    int r;

    r = migrations_check(database, migrations, error);
    if (r < 0)
        return r;

    return shared_files_fetch(database, show_life, error);
}

static int stand_by(const CoordinatorConfig *config, Database *database, Error *error) {
    int r;

    log_info("standing by, while another coordinator leads");
    sd_notify(false, "READY=1\nSTATUS=Standing by");

    while ((r = database_try_lead(database, config->leader_timeout_usec, error)) == 0) {
        r = follow_leader(database, error);
        if (r < 0 && r != -ESTALE)
            return error_prefix(error, r, "cannot stand by");

        show_life(NULL);
        sleep_usec(STANDBY_POLL_USEC);
    }
    return r;
}

/* The server takes a moment to notice that a leader has just been stopped. */
static int take_lead(const CoordinatorConfig *config, Database *database, Purpose purpose, Error *error) {
    int r = database_try_lead(database, config->leader_timeout_usec, error);

    if (r == 0 && purpose == TO_SERVE)
        return stand_by(config, database, error);
    if (r == 0) {
        sleep_usec(LEADER_ENDING_USEC);
        r = database_try_lead(database, config->leader_timeout_usec, error);
    }
    return r != 0 ? r : error_set(error, -EBUSY, "a coordinator is using the PostgreSQL database; stop them all first");
}

static int catch_up(Database *database, Error *error) {
    int r;

    sd_notify(false, "READY=1\nSTATUS=Leading");
    r = migrations_apply(database, migrations, error);
    if (r < 0)
        return r;

    r = shared_files_drop_unnamed(database, error);
    if (r < 0)
        return r;

    return shared_files_fetch(database, show_life, error);
}

int state_lead(const CoordinatorConfig *config, Purpose purpose, Database **ret, Error *error) {
    _cleanup_(database_freep) Database *database = NULL;
    bool is_shared = database_is_shared(config->database);
    int r;

    if (purpose != TO_CREATE && !is_shared && !path_exists(DATABASE_PATH))
        return no_fleet(config, error);

    r = database_open(config->database, purpose == TO_CREATE ? ACCESS_CREATE : ACCESS_WRITE, &database, error);
    if (r < 0)
        return r;

    r = check_fleet(config, database, purpose, error);
    if (r < 0)
        return r;

    /* Better to find a wrong key now than at the moment of a failover. */
    if (is_shared && purpose == TO_SERVE) {
        r = state_check_key(database, config->secrets_key_file, error);
        if (r < 0)
            return r;
    }

    r = take_lead(config, database, purpose, error);
    if (r < 0)
        return r;

    /* The last leader may have changed it meanwhile. */
    r = check_fleet(config, database, purpose, error);
    if (r < 0)
        return r;

    if (is_shared && purpose == TO_SERVE) {
        r = catch_up(database, error);
        if (r < 0)
            return r;
    }

    *ret = TAKE_PTR(database);
    return 0;
}
