#include "coordinator/store/store.h"

#include "coordinator/store/copy.h"
#include "coordinator/store/database.h"
#include "coordinator/store/migrations.h"
#include "lib/base/text.h"
#include "tests/unit/test.h"

#define AWKWARD_TEXT "'); DROP TABLE nodes; -- \"caf\xc3\xa9\" $1 {NULL}, \\"

/* They last, as a sandbox that has been noted must. */
static const void *given_record(RecordKind kind) {
    static void *records[RECORD_KIND_COUNT];
    uint64_t number = INT64_MAX;

    if (records[kind])
        return records[kind];

    records[kind] = record_new(kind);
    for (const Attribute *attribute = record_types[kind]->attributes; attribute->name; attribute++) {
        _cleanup_free_ char *text = xasprintf("%s %s", attribute->name, AWKWARD_TEXT);
        const char *texts[] = {[ATTRIBUTE_TEXT] = text,
                               [ATTRIBUTE_SHARED_TEXT] = text,
                               [ATTRIBUTE_ID] = "0123456789abcdef",
                               [ATTRIBUTE_ENUM] = attribute->names ? attribute->names[1] : NULL,
                               [ATTRIBUTE_FLAG] = NULL};
        const uint64_t numbers[] = {
            [ATTRIBUTE_NUMBER] = number--, [ATTRIBUTE_SMALL_NUMBER] = (uint32_t)number, [ATTRIBUTE_FLAG] = 1};

        assert_true(attribute_set(attribute, records[kind], texts[attribute->type], numbers[attribute->type]));
    }
    return records[kind];
}

static int check_record(RecordKind kind, void *record, void *userdata, Error *error) {
    void *blank = record_new(kind);

    assert_true(record_equal(kind, record, given_record(kind)));
    assert_false(record_equal(kind, record, blank));
    record_free(kind, blank);
    record_free(kind, record);
    ++*(size_t *)userdata;
    return 0;
}

static void note(Store *store, Change change, RecordKind kind) {
    store_note(store, change, kind, given_record(kind));
}

/* The suite runs the tests named "store_" a second time, with a new PostgreSQL database. */
static Database *given_database(void) {
    Database *database = NULL;

    assert_ok(database_open(text_or(getenv("REFIT_TEST_DATABASE"), "refit.db"), ACCESS_CREATE, &database, &failure));
    return database;
}

TEST(store_gives_back_every_kind_of_record_as_it_was_committed) {
    _cleanup_(store_freep) Store *store = NULL;
    size_t count = 0;

    assert_ok(store_open(given_database(), &store, &failure));
    for (RecordKind kind = 0; kind < RECORD_AUDIT; kind++) {
        note(store, CHANGE_SAVED, kind);
        note(store, CHANGE_SAVED, kind);
    }
    note(store, CHANGE_DELETED, RECORD_IMAGE);
    assert_ok(store_commit(store, &failure));
    note(store, CHANGE_DELETED, RECORD_SANDBOX);
    store_free(TAKE_PTR(store));

    assert_ok(store_open(given_database(), &store, &failure));
    assert_ok(store_load(store, check_record, &count, &failure));
    assert_int_equal(count, RECORD_AUDIT - 1);
}

#define POLICY_COUNT 3000

/* Of every three, one is saved twice, one is deleted, and one is deleted and saved again. */
static void note_policy(Store *store, size_t number, size_t round) {
    _cleanup_free_ char *name = xasprintf("%zu", number), *text = xasprintf("%0400zu", round);
    bool is_deleted = (number % 3 == 1 && round == 2) || (number % 3 == 2 && round == 1);
    void *policy = record_new(RECORD_POLICY);

    assert_true(attribute_set(&record_types[RECORD_POLICY]->attributes[0], policy, name, 0));
    assert_true(attribute_set(&record_types[RECORD_POLICY]->attributes[1], policy, text, 0));
    store_note(store, is_deleted ? CHANGE_DELETED : CHANGE_SAVED, RECORD_POLICY, policy);
    record_free(RECORD_POLICY, policy);
}

static int check_policy(const Value *values, size_t count, void *userdata) {
    assert_int_not_equal(strtoul(values[0].text, NULL, 10) % 3, 1);
    assert_int_equal(strtoul(values[1].text, NULL, 10), 2);
    ++*(size_t *)userdata;
    return 0;
}

TEST(store_keeps_the_last_of_many_changes_to_each_record) {
    _cleanup_(store_freep) Store *store = NULL;
    Database *database = given_database();
    size_t count = 0;

    assert_ok(store_open(database, &store, &failure));
    for (size_t number = 0; number < POLICY_COUNT; number++)
        note_policy(store, number, 0);
    assert_ok(store_commit(store, &failure));

    for (size_t number = 0; number < POLICY_COUNT; number++) {
        note_policy(store, number, 1);
        note_policy(store, number, 2);
    }
    assert_ok(store_commit(store, &failure));

    assert_ok(database_query(database, "SELECT name, text FROM policies", NULL, 0, check_policy, &count, &failure));
    assert_int_equal(count, POLICY_COUNT / 3 * 2);
}

static void set_flag(void *flag) {
    *(bool *)flag = true;
}

static void commit_while_noting(Store *store, sd_event *event, Change change, RecordKind kind) {
    bool is_committed = false;

    store_after_commit(store, set_flag, &is_committed);
    store_flush(store);
    note(store, change, kind);
    while (!is_committed)
        sd_event_run(event, UINT64_MAX);
}

TEST(files_wait_to_go_for_changes_to_their_records_and_for_no_others) {
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(store_freep) Store *store = NULL;
    bool is_settled = false;

    assert_ok(sd_event_new(&event));
    assert_ok(store_open(given_database(), &store, &failure));
    store_start(store, event, NULL, NULL);
    note(store, CHANGE_SAVED, RECORD_IMAGE);
    store_when_settled(store, set_flag, &is_settled);

    commit_while_noting(store, event, CHANGE_DELETED, RECORD_IMAGE);
    assert_false(is_settled);

    commit_while_noting(store, event, CHANGE_SAVED, RECORD_SANDBOX);
    assert_true(is_settled);
}

TEST(a_file_that_is_no_database_is_refused) {
    Database *database = NULL;
    Store *store = NULL;

    assert_ok(
        database_open(given_file("refit.db", "these are my notes, not a database"), ACCESS_WRITE, &database, &failure));
    assert_true(store_open(database, &store, &failure) < 0);
    assert_contains(failure.message, "refit.db");
}

#define STEPS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIRST "CREATE TABLE first (a TEXT)"
#define SECOND "CREATE TABLE second (a TEXT)"

TEST(store_runs_a_migration_once_and_whole_or_not_at_all) {
    _cleanup_(database_freep) Database *database = given_database();

    assert_ok(migrations_apply(database, STEPS(FIRST), &failure));

    assert_true(migrations_apply(database, STEPS(FIRST, (SECOND "; NONSENSE")), &failure) < 0);
    assert_contains(failure.message, "version 2");
    assert_int_equal(database_has_table(database, "second", &failure), 0);

    assert_ok(migrations_apply(database, STEPS(FIRST, SECOND), &failure));
    assert_int_equal(database_has_table(database, "second", &failure), 1);

    assert_refused(migrations_apply(database, STEPS(FIRST), &failure), -EPROTO, "upgrade Refit");
}

#define OLD_SECRET(name, version, ciphertext) \
    "INSERT INTO secrets VALUES ('" name "', '', " version ", '', '" ciphertext "', '', '', '', '', 0, 0, 0, 0);"

TEST(store_learns_from_version_1_which_old_keys_may_still_work) {
    static const char *const expected[][2] = {{"new", ""}, {"rotated", "2"}, {"revoked", "3"}, {"incident", ""}};
    _cleanup_(database_freep) Database *database = given_database();

    assert_ok(migrations_apply(database, STEPS(migrations[0]), &failure));
    assert_ok(database_run(database, OLD_SECRET("new", "1", "x") OLD_SECRET("rotated", "3", "x"), &failure));
    assert_ok(database_run(database, OLD_SECRET("revoked", "3", "") OLD_SECRET("incident", "2", "x"), &failure));
    assert_ok(database_run(
        database, "INSERT INTO rotation_parts VALUES (1, 0, 'secrets', 0, '', 'incident', 1, '', 0, 1)", &failure));

    assert_ok(migrations_apply(database, migrations, &failure));

    ARRAY_FOREACH(secret, expected, ELEMENTSOF(expected)) {
        _cleanup_free_ char *sql =
            xasprintf("SELECT COUNT(*) FROM secrets WHERE name = '%s' AND unrevoked_versions = $1", (*secret)[0]);
        int64_t count = 0;

        assert_ok(database_read_number(database, sql, (*secret)[1], &count, &failure));
        assert_int_equal(count, 1);
    }
}

TEST(store_takes_broken_utf8) {
    _cleanup_(database_freep) Database *database = given_database();
    int64_t count = 0;

    assert_ok(database_run(database, FIRST, &failure));
    assert_ok(database_query(database, "INSERT INTO first VALUES ($1)", &(Value){"cut short: \xc3"}, 1, NULL, NULL,
                             &failure));
    assert_ok(
        database_read_number(database, "SELECT COUNT(*) FROM first WHERE a LIKE $1", "cut short: %", &count, &failure));
    assert_int_equal(count, 1);
}

TEST(store_copies_a_snapshot_and_nothing_that_came_later) {
    _cleanup_(store_freep) Store *store = NULL, *copied = NULL;
    _cleanup_(database_freep) Database *snapshot = NULL, *copy = NULL;
    size_t count = 0;

    assert_ok(store_open(given_database(), &store, &failure));
    for (RecordKind kind = 0; kind < RECORD_AUDIT; kind++)
        note(store, CHANGE_SAVED, kind);
    assert_ok(store_commit(store, &failure));

    assert_ok(database_open(store_location(store), ACCESS_READ, &snapshot, &failure));
    assert_ok(database_hold_snapshot(snapshot, &failure));
    note(store, CHANGE_DELETED, RECORD_SANDBOX);
    assert_ok(store_commit(store, &failure));

    assert_ok(database_open("copy.db", ACCESS_CREATE, &copy, &failure));
    assert_ok(database_copy(snapshot, copy, &failure));
    assert_ok(store_open(TAKE_PTR(copy), &copied, &failure));
    assert_ok(store_load(copied, check_record, &count, &failure));
    assert_int_equal(count, RECORD_AUDIT);
}
