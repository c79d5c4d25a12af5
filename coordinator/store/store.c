#include "coordinator/store/store.h"

#include <poll.h>
#include <unistd.h>

#include "coordinator/store/database.h"
#include "coordinator/store/migrations.h"
#include "coordinator/store/statements.h"
#include "coordinator/store/writes.h"
#include "lib/base/log.h"
#include "lib/base/worker.h"

#define LEAD_PROOF_USEC (500 * USEC_PER_MSEC)

/* Much of a commit's cost is the same whatever it holds. So the more changes one had, the longer the next collects. */
#define COLLECTING_USEC_PER_CHANGE 150
#define COLLECTING_USEC_MAX (8 * USEC_PER_MSEC)

typedef struct Waiter {
    Callback callback;
    void *userdata;
} Waiter;

typedef struct Batch {
    Writes records[RECORD_KIND_COUNT], files;
    bool has_writes;
    bool has_deeds;   /* entries of the audit log */
    bool frees_files; /* it may end the last use of one */
    Waiter *waiters;
    size_t waiter_count;
} Batch;

struct Store {
    Database *database;
    Statements statements[RECORD_KIND_COUNT];
    Batch open;
    Map postponed[RECORD_KIND_COUNT]; /* records that belong in it */
    size_t change_count;
    Watch collecting;
    bool is_collecting;
    Batch settled; /* only waiters */

    _Atomic usec_t led_usec; /* monotonic: when the lead was last known to be ours */

    Worker *worker;
    Callback on_wants_flush;
    void *userdata;

    bool is_flush_wanted; /* as soon as there can be one */
    bool is_committing;   /* and then the rest belongs to the worker */
    Batch committing;
    int result;
    Error error;
};

int store_open(Database *database, Store **ret, Error *error) {
    _cleanup_(store_freep) Store *store = new0(Store);
    int r;

    store->database = database;
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++)
        store->statements[kind] = statements_make(record_types[kind]);

    r = migrations_apply(database, migrations, error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(store);
    return 0;
}

typedef struct Loading {
    RecordKind kind;
    int (*take)(RecordKind kind, void *record, void *userdata, Error *error);
    void *userdata;
    Error *error;
} Loading;

static int load_row(const Value *values, size_t count, void *userdata) {
    const Loading *loading = userdata;
    const RecordType *type = record_types[loading->kind];
    void *record = record_new(loading->kind);
    int r;

    for (size_t i = 0; i < count; i++)
        if (!attribute_set(&type->attributes[i], record, values[i].text, (uint64_t)values[i].number)) {
            record_free(loading->kind, record);
            return error_set(loading->error, -EBADMSG, "a row of %s has a bad %s", type->table,
                             type->attributes[i].name);
        }

    r = loading->take(loading->kind, record, loading->userdata, loading->error);
    if (r < 0)
        record_free(loading->kind, record);
    return r;
}

int store_load(Store *store, int (*take)(RecordKind kind, void *record, void *userdata, Error *error), void *userdata,
               Error *error) {
    for (RecordKind kind = 0; kind < RECORD_AUDIT; kind++) {
        _cleanup_free_ char *sql = xasprintf("%s %s", store->statements[kind].select, store->statements[kind].order);
        int r = database_query(store->database, sql, NULL, 0, load_row,
                               &(Loading){
                                   .kind = kind,
                                   .take = take,
                                   .userdata = userdata,
                                   .error = error,
                               },
                               error);

        if (r < 0)
            return error_prefix(error, r, "cannot load the database");
    }
    return 0;
}

bool store_may_flush(Store *store) {
    store->is_flush_wanted = store->is_committing || store->is_collecting;
    return !store->is_flush_wanted;
}

static void want_flush(Store *store) {
    if (store->on_wants_flush)
        store->on_wants_flush(store->userdata);
}

static void write_record(Store *store, bool is_deleted, RecordKind kind, const void *record) {
    const RecordType *type = record_types[kind];
    Value values[COLUMNS_MAX] __attribute__((uninitialized));
    size_t count = 0;

    for (const Attribute *attribute = type->attributes; attribute->name && (!is_deleted || count < type->key_count);
         attribute++)
        values[count++] = attribute_is_number(attribute)
                              ? (Value){.number = (int64_t)attribute_number(attribute, record)}
                              : (Value){.text = (char *)attribute_text(attribute, record)};

    store->open.has_writes = true;
    writes_add(&store->open.records[kind], is_deleted ? store->statements[kind].delete : store->statements[kind].upsert,
               values, count);
}

/* Of a record that often changes again at once, and so is written only when the batch is closed or another has its key.
 * NULL for any other. */
static const char *postponing_key(RecordKind kind, const void *record) {
    switch (kind) {
    case RECORD_SANDBOX:
        return ((const Sandbox *)record)->id;
    case RECORD_TENANT:
        return ((const Tenant *)record)->id;
    case RECORD_ROLLOUT:
        return ((const Rollout *)record)->channel;
    case RECORD_IDENTITY:
        return "";
    default:
        return NULL;
    }
}

void store_note(Store *store, Change change, RecordKind kind, const void *record) {
    const char *key = postponing_key(kind, record);
    const void *earlier;

    if (change == CHANGE_TOUCHED || change == CHANGE_LEAVING)
        return;

    earlier = key ? map_remove(&store->postponed[kind], key) : NULL;
    store->open.has_deeds |= kind == RECORD_AUDIT;
    store->open.frees_files |=
        kind == RECORD_IMAGE || kind == RECORD_FEED || (kind == RECORD_PROFILE && change == CHANGE_DELETED);
    store->change_count++;
    if (earlier && earlier != record)
        write_record(store, false, kind, earlier);
    if (key && change == CHANGE_SAVED)
        map_put(&store->postponed[kind], key, record);
    else
        write_record(store, change == CHANGE_DELETED, kind, record);
    want_flush(store);
}

static bool has_open_writes(const Store *store) {
    return store->open.has_writes || store->change_count > 0;
}

static Batch close_batch(Store *store) {
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        MAP_FOREACH(const void, record, &store->postponed[kind])
            write_record(store, false, kind, record);
        map_done(&store->postponed[kind]);
    }

    store->change_count = 0;
    return TAKE_STRUCT(store->open);
}

static void note_write(Store *store, const char *sql, const Value *values, size_t count) {
    store->open.has_writes = true;
    writes_add(&store->open.files, sql, values, count);
    want_flush(store);
}

const char *store_location(const Store *store) {
    return store->database->location;
}

void store_note_file(Store *store, const char *path, const SharedFile *file) {
    if (!database_is_shared(store_location(store)))
        return;

    note_write(store, FORGET_FILE_PARTS_SQL, &(Value){.text = (char *)path}, 1);
    note_write(store, FORGET_FILE_SQL, &(Value){.text = (char *)path}, 1);
    if (file)
        note_write(store, NAME_FILE_SQL, NAME_FILE_VALUES(path, file), NAME_FILE_VALUE_COUNT);
}

void store_remove_file(Store *store, const char *path) {
    unlink(path);
    store_note_file(store, path, NULL);
}

void store_after_commit(Store *store, Callback callback, void *userdata) {
    *ARRAY_APPEND(store->open.waiters, store->open.waiter_count) = (Waiter){.callback = callback, .userdata = userdata};
    want_flush(store);
}

void store_when_settled(Store *store, Callback callback, void *userdata) {
    *ARRAY_APPEND(store->settled.waiters, store->settled.waiter_count) =
        (Waiter){.callback = callback, .userdata = userdata};
    want_flush(store);
}

typedef struct Reading {
    Store *store;
    RecordQuery query;
    RecordsCallback callback;
    void *userdata;

    Vector records;
    int result;
    Error error;
} Reading;

static int keep_record(RecordKind kind, void *record, void *userdata, Error *error) {
    vector_push(userdata, record);
    return 0;
}

static void run_reading(void *job) {
    Reading *reading = job;
    const RecordQuery *query = &reading->query;
    Loading loading = {
        .kind = query->kind, .take = keep_record, .userdata = &reading->records, .error = &reading->error};

    reading->result = database_query(reading->store->database, query->sql, query->values, query->value_count, load_row,
                                     &loading, &reading->error);
}

static void finish_reading(void *job) {
    _cleanup_free_ Reading *reading = job;

    reading->callback(reading->result < 0 ? NULL : &reading->records, &reading->error, reading->userdata);
    VECTOR_FOREACH(void, record, &reading->records)
        record_free(reading->query.kind, record);
    vector_done(&reading->records);
    ARRAY_FOREACH(value, reading->query.values, reading->query.value_count)
        free(value->text);
    free(reading->query.sql);
}

static void start_reading(void *job) {
    worker_submit(((Reading *)job)->store->worker, run_reading, finish_reading, job);
}

void store_read(Store *store, const RecordQuery *query, RecordsCallback callback, void *userdata) {
    const Reading reading = {.store = store, .query = *query, .callback = callback, .userdata = userdata};

    store_after_commit(store, start_reading, xmemdup(&reading, sizeof(reading)));
}

static void batch_done(Batch *batch) {
    ARRAY_FOREACH(writes, batch->records, RECORD_KIND_COUNT)
        writes_done(writes);
    writes_done(&batch->files);
    free(batch->waiters);
    *batch = (Batch){0};
}

typedef struct Commit {
    const Statements *statements;
    const Batch *batch;
    usec_t asked_usec; /* monotonic: just before the database was asked to commit */
} Commit;

/* No table refers to another, so their order is free. */
static int write_batch(Database *database, void *userdata, Error *error) {
    Commit *commit = userdata;
    int r;

    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        r = writes_merge(&commit->batch->records[kind], &commit->statements[kind], database, error);
        if (r < 0)
            return r;
    }

    r = writes_run(&commit->batch->files, database, error);
    commit->asked_usec = now_monotonic();
    return r;
}

static int commit_batch(Store *store, const Batch *batch, Error *error) {
    Commit commit = {.statements = store->statements, .batch = batch};
    int r;

    r = database_transact(store->database, write_batch, &commit, error);
    if (r < 0)
        return r;

    store->led_usec = commit.asked_usec;
    return 0;
}

int store_commit(Store *store, Error *error) {
    _cleanup_(batch_done) Batch batch = close_batch(store);

    assert(!store->worker);
    return commit_batch(store, &batch, error);
}

static void finish_collecting(void *userdata) {
    Store *store = userdata;

    store->is_collecting = false;
    if (store->is_flush_wanted)
        want_flush(store);
}

void store_start(Store *store, sd_event *event, Callback on_wants_flush, void *userdata) {
    store->worker = worker_new(event, 1);
    store->on_wants_flush = on_wants_flush;
    store->userdata = userdata;
    watch_timer(&store->collecting, event, finish_collecting, store);
}

static void run_commit(void *userdata) {
    Store *store = userdata;

    store->result = commit_batch(store, &store->committing, &store->error);
}

static void wake_waiters(Batch *done) {
    _cleanup_(batch_done) Batch batch = TAKE_STRUCT(*done);

    for (size_t i = 0; i < batch.waiter_count; i++)
        batch.waiters[i].callback(batch.waiters[i].userdata);
}

static void finish_commit(void *userdata) {
    Store *store = userdata;

    if (store->result < 0) {
        log_error("stopping, because a change could not be stored: %s", store->error.message);
        _exit(EXIT_FAILURE);
    }

    store->is_committing = false;
    wake_waiters(&store->committing);
    if (!store->open.frees_files)
        wake_waiters(&store->settled);

    if (has_open_writes(store) || store->open.waiter_count > 0 || store->is_flush_wanted)
        want_flush(store);
}

bool store_is_leading(const Store *store) {
    usec_t timeout = store->database->lead_timeout_usec, led = store->led_usec;

    return timeout == 0 || now_monotonic() - led < timeout;
}

/* The server can also end the connection at any moment, and then the lead is free at once. */
static bool must_prove_lead(const Store *store) {
    const Database *database = store->database;

    return database->lead_timeout_usec > 0 && (now_monotonic() - store->led_usec > LEAD_PROOF_USEC ||
                                               poll(&(struct pollfd){database->socket_fd, POLLIN}, 1, 0) != 0);
}

bool store_has_whole_audit_log(const Store *store) {
    return !store->open.has_deeds && !store->committing.has_deeds && store_is_leading(store) && !must_prove_lead(store);
}

void store_submit(Store *store, Callback run, Callback done, void *job) {
    worker_submit(store->worker, run, done, job);
}

/* An empty commit keeps the lead, and proves it before anything that waits is let out. */
void store_flush(Store *store) {
    usec_t collecting = MIN(store->change_count * COLLECTING_USEC_PER_CHANGE, COLLECTING_USEC_MAX);

    assert(!store->is_committing);
    store->is_collecting = collecting > 2 * USEC_PER_MSEC;
    if (store->is_collecting)
        watch_arm(&store->collecting, collecting);

    store->is_committing = true;
    store->committing = close_batch(store);
    if (store->committing.has_writes || must_prove_lead(store))
        worker_submit(store->worker, run_commit, finish_commit, store);
    else
        finish_commit(store);
}

void store_free(Store *store) {
    if (!store)
        return;

    worker_free(store->worker);
    database_free(store->database);
    watch_stop(&store->collecting);
    ARRAY_FOREACH(records, store->postponed, RECORD_KIND_COUNT)
        map_done(records);
    batch_done(&store->open);
    batch_done(&store->settled);
    batch_done(&store->committing);

    ARRAY_FOREACH(statements, store->statements, RECORD_KIND_COUNT)
        statements_done(statements);
    free(store);
}
