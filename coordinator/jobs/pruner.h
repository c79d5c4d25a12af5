/* Prunes the audit log, which is the only log that is not in memory. */
#pragma once

#include "coordinator/store/store.h"

/* The newest stay whatever their age, so that a wrong clock cannot empty the log. */
#define AUDIT_ENTRIES_KEPT 100000

typedef struct Pruner {
    Fleet *fleet;
    Store *store;
    usec_t retention_usec;

    Watch timer;
} Pruner;

/* The caller has filled in the first group of fields. */
void pruner_start(Pruner *pruner, sd_event *event);
