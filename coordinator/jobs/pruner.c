#include "coordinator/jobs/pruner.h"

#include "coordinator/journal/audit.h"
#include "coordinator/store/queries.h"
#include "lib/base/log.h"

#define ENTRIES_AT_ONCE 1000
#define LOOK_USEC USEC_PER_MINUTE

static void take_oldest(const Vector *entries, const Error *error, void *userdata) {
    Pruner *pruner = userdata;
    usec_t now = now_realtime();
    bool is_due = entries && entries->count > 0;

    if (!entries)
        log_warning("cannot prune the audit log: %s", error->message);
    for (size_t i = 0; is_due && i < entries->count; i++)
        is_due = ((const AuditEntry *)entries->items[i])->time_usec + pruner->retention_usec < now;

    if (is_due)
        audit_prune(pruner->fleet, entries, now);
    watch_arm(&pruner->timer, is_due ? 0 : LOOK_USEC);
}

static void look(void *userdata) {
    Pruner *pruner = userdata;
    const Identity *identity = pruner->fleet->identity;
    AuditQuery oldest = {
        .after = identity->audit_base, .last = identity->audit_base + ENTRIES_AT_ONCE, .limit = ENTRIES_AT_ONCE};

    if (oldest.last + AUDIT_ENTRIES_KEPT <= identity->audit_count)
        store_read_audit(pruner->store, &oldest, take_oldest, pruner);
    else
        watch_arm(&pruner->timer, LOOK_USEC);
}

void pruner_start(Pruner *pruner, sd_event *event) {
    watch_timer(&pruner->timer, event, look, pruner);
    watch_arm(&pruner->timer, 0);
}
