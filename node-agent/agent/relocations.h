/* This node's part in moving sandboxes: it sends some, takes others in, and deletes the copies that are left.
 *
 * Only a sandbox's journal outlasts a restart. The coordinator repeats its orders, and a copy then begins again. */
#pragma once

#include "node-agent/agent/reconciler.h"

typedef struct Relocations {
    /* Set by the caller. `edge` is "" for the coordinator. */
    sd_event *event;
    Reconciler *reconciler;
    const LinkKey *secret;
    bool (*send_parcel)(const char *edge, const Parcel *parcel, void *userdata);
    void (*send_report)(const RelocationReport *report, void *userdata);
    void *userdata;

    Map all;                 /* by sandbox */
    Worker *reader, *writer; /* NULL until there has been one */
} Relocations;

void relocations_take_order(Relocations *relocations, const RelocationOrder *order);
void relocations_take_parcel(Relocations *relocations, const Parcel *parcel);

/* After each of the reconciler's passes. */
void relocations_advance(Relocations *relocations);
