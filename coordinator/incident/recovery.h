/* Brings a restored fleet up to date from its nodes, before any order from the backup can undo what came after it.
 *
 * Until a node has said what it has, its snapshots leave its sandboxes out. So it leaves them alone, and reports them
 * as strays. That list is its inventory, and each record is then held against it. A node's word can stop, freeze or
 * narrow something, and never widens anything. Each such change raises an alarm. */
#pragma once

#include "coordinator/model/fleet.h"

/* For the fleet of a backup, before it serves. Pauses its rollouts, and adds their ids to `paused`. */
void recovery_begin(Fleet *fleet, const char *backup_time, json_t *paused);

/* For a report that node_take_report() has taken. `is_inventory` says that its strays are all that the node has. */
void recovery_take_report(Fleet *fleet, Node *node, const Report *report, bool is_inventory, usec_t now);
