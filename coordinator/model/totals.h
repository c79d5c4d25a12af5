/* The running totals of the fleet, its nodes and its tenants, so that no question needs a scan. It is private to
 * indexes.c. */
#pragma once

#include "coordinator/model/fleet.h"

/* A record remembers what it was added as. So once it has changed, it can be removed and added again. */
void totals_add_sandbox(Fleet *fleet, Sandbox *sandbox);
void totals_remove_sandbox(Fleet *fleet, const Sandbox *sandbox);
void totals_add_relocation(Relocation *relocation);
void totals_remove_relocation(const Relocation *relocation);

/* `step` is 1 or -1. A tenant's belongings are its images and its tokens, and other kinds count for nothing. */
void totals_count_traffic(Fleet *fleet, const TrafficEntry *entry, int step);
void totals_count_belonging(const Fleet *fleet, RecordKind kind, const void *record, uint64_t step);
