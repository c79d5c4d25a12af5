/* The audit log's chain. Each entry's hash covers the one before it, so the last hash stands for the whole log. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/json.h"

/* Of an entry as the API gives it. `previous` is "" for the first. */
Digest audit_hash(const char *previous, const json_t *entry);

/* The action of the entry that vouches for the log's new start. Its detail is NUMBER:HASH of the last one pruned. */
#define AUDIT_PRUNE_ACTION "prune"
