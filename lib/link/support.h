/* Which orders a node understands.
 *
 * A coordinator is upgraded before its nodes, and an agent would silently ignore a field that is newer than it. So each
 * node says which fields and goals of a SandboxSpec it knows. Both sets come from link.proto, and need no upkeep. */
#pragma once

#include "lib/base/base.h"
#include "proto/link.pb-c.h"

/* A bit for the number of each field, and of each goal. */
typedef struct OrderSupport {
    uint64_t fields, goals;
} OrderSupport;

/* What this program was built with. */
OrderSupport order_support_own(void);

/* Zeroes are from an agent of the first release, which did not say. */
OrderSupport order_support_reported(uint64_t fields, uint64_t goals);

/* Whether it has all that this program has. */
bool order_support_is_complete(OrderSupport support);

/* The name of a field or a goal that the order uses and `support` lacks, or NULL. */
const char *order_find_unsupported(const SandboxSpec *order, OrderSupport support);

/* Resets the fields that `support` lacks. */
void order_drop_unsupported(SandboxSpec *order, OrderSupport support);
