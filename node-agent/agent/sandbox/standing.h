/* Where a sandbox stands by its journal, in the terms of its guest and of the coordinator. */
#pragma once

#include "node-agent/agent/sandbox/journal.h"
#include "proto/guest.pb-c.h"

/* What the holder should be doing. */
GuestOrder__Goal journal_guest_goal(const Journal *journal);

/* All that the journal knows of it. It points into the journal. */
SandboxReport journal_report(const Journal *journal);

/* The order that would leave the sandbox as it is. */
Spec journal_current_spec(const Journal *journal);

/* What to make of an order. One from before the journal's last move, as after the coordinator was restored from an
 * older backup, changes nothing but for a quarantine or a removal. */
Spec journal_filter_order(const Journal *journal, const Spec *ordered);
