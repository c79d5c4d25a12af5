/* Meters what each tenant uses, by the day.
 *
 * The meter is brought up to date whenever its rates change, and is saved in the same commit as that change. So after a
 * crash it goes on from where it was stored, and nothing is lost or counted twice. */
#pragma once

#include "coordinator/model/fleet.h"

/* Once the fleet is loaded. */
void usage_start(Fleet *fleet);

/* For the fleet's observer. */
void usage_note(Fleet *fleet, RecordKind kind, const void *record);

/* These take NULL for a sandbox that has no tenant. */
void usage_add_spend(Fleet *fleet, Tenant *tenant, const Cost *cost, bool is_estimate);
void usage_add_traffic(Fleet *fleet, Tenant *tenant, uint64_t bytes_sent, uint64_t bytes_received);

/* Saves what has changed. Call it before each commit. */
void usage_save(Fleet *fleet);

/* Saves a tenant's usage up to now, or with NULL that of all. */
void usage_catch_up(Fleet *fleet, Tenant *tenant);
