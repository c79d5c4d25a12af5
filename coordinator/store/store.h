/* Keeps the fleet's records. The coordinator works from memory; changes collect in a batch here, and one
 * thread commits each batch while the next fills. Whatever must wait for a commit is queued behind it.
 *
 * If a commit fails, memory is ahead of the disk and nothing more may be acknowledged: the process exits. */
#pragma once

#include "coordinator/model/fleet.h"
#include "coordinator/store/driver.h"
#include "coordinator/store/shared-files.h"

typedef struct Store Store;

/* Takes `database`, even if it fails, and brings its tables up to date. The caller has the lead. */
int store_open(Database *database, Store **ret, Error *error);
const char *store_location(const Store *store);

/* False from the moment at which another coordinator could have taken over. */
bool store_is_leading(const Store *store);

/* Passes every record, kind by kind and in the order of its key. `take` owns the record unless it fails. */
int store_load(Store *store, int (*take)(RecordKind kind, void *record, void *userdata, Error *error), void *userdata,
               Error *error);

/* Copies the record as it is now into the open batch. Sandboxes, tenants, rollouts and the identity often change again
 * at once, so those are copied when the batch is closed, and must last until then unless they are deleted. */
void store_note(Store *store, Change change, RecordKind kind, const void *record);

/* Gives a name to what shared_file_put() stored. With NULL, takes the name away. */
void store_note_file(Store *store, const char *path, const SharedFile *file);

/* From the state folder, and from the standbys'. */
void store_remove_file(Store *store, const char *path);

/* Commits the open batch here and now. Only for use before store_start(). */
int store_commit(Store *store, Error *error);

/* `on_wants_flush` is called when there is something for store_flush() to do. */
void store_start(Store *store, sd_event *event, Callback on_wants_flush, void *userdata);

/* Calls back once all that has been noted so far is on disk. Never calls back at once. */
void store_after_commit(Store *store, Callback callback, void *userdata);

/* Calls back at a moment when the disk names no file that memory does not, so that one which no record names can go. */
void store_when_settled(Store *store, Callback callback, void *userdata);

/* As worker_submit(), between two commits. */
void store_submit(Store *store, Callback run, Callback done, void *job);

/* One whose columns are those of a kind of record. queries.h makes them. Its texts are on the heap. */
typedef struct RecordQuery {
    RecordKind kind;
    char *sql;
    Value values[5];
    size_t value_count;
} RecordQuery;

/* Takes the query's texts. Calls back with the records, which last until it returns, or with NULL. All that was noted
 * so far is among them. */
typedef void (*RecordsCallback)(const Vector *records, const Error *error, void *userdata);
void store_read(Store *store, const RecordQuery *query, RecordsCallback callback, void *userdata);

/* True if every change that is in the audit log is on disk, and the lead is not in doubt. */
bool store_has_whole_audit_log(const Store *store);

/* False during a commit, and for a moment after a large one. It will then ask for a flush once there can be one. */
bool store_may_flush(Store *store);

/* Sends the open batch on its way. Call it only when it may, and between whole changes. */
void store_flush(Store *store);

void store_free(Store *store);
DEFINE_CLEANUP(Store *, store_free)
