/* A call whose answer comes later, because it needs another thread or a node.
 *
 * A function that takes one either fails at once, or returns 0 and finishes the call exactly once, on the loop. The
 * call and the function's arguments must last until then. */
#pragma once

#include <stdatomic.h>

#include "coordinator/access/caller.h"

typedef struct PendingCall {
    const Caller *caller;
    Error *error;
    atomic_bool is_abandoned; /* nobody waits for it any more, so long work may stop */

    /* Each function says what its `outcome` is. That lasts until this returns, and is NULL if `result` is negative. */
    void (*finish)(int result, const void *outcome, void *userdata);
    void *userdata;
} PendingCall;

static inline void call_finish(PendingCall *call, int result, const void *outcome) {
    call->finish(result, result < 0 ? NULL : outcome, call->userdata);
}
