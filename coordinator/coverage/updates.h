/* What newer kernels would do for the sandboxes that run now. */
#pragma once

#include "coordinator/coverage/fixes.h"

typedef struct CveTally {
    uint64_t count;
    bool is_urgent; /* one is exploited, or overdue */
} CveTally;

/* About the CVEs on one channel's sandboxes whose remedy is an update. */
typedef struct ChannelUpdate {
    uint64_t sandboxes; /* that have any */

    /* The newest published kernel of the channel's branch and profile, which may be its own. NULL if it can use none.
     */
    const JudgedKernel *newest;
    CveTally closed, left; /* by that */
    KernelVersion release; /* that closes what is left; unset if no feed names one */
} ChannelUpdate;

/* The study has been narrowed to the channel. `barred` has the digests of the kernels that no rollout may take. */
ChannelUpdate update_find(const Study *study, const Fixes *fixes, const JudgedKernel *current, const Vector *barred);

void cve_tally_add(CveTally *tally, const Fix *fix);
