/* One budget, a sandbox's or a task's. This is pure.
 *
 * Nothing is spent that is not under a ceiling on disk, and after a crash the ceiling counts as spent. It is raised
 * a hundredth of the limit further than is needed, so that most requests do not wait for the disk. */
#pragma once

#include "lib/secret/cost.h"

typedef struct Purse {
    Cost limit, spent, reserved;
    Cost saved;  /* the ceiling on disk is at least this */
    Cost saving; /* the one that was last sent to be saved */
    Cost wanted;
} Purse;

/* In rising order of gravity. */
typedef enum Affordability {
    AFFORDABLE,
    AFFORDABLE_ONCE_SAVED,
    AFFORDABLE_IF_OTHERS_SETTLE_LOW,
    UNAFFORDABLE,
} Affordability;

Purse purse_resume(const Cost *ceiling);

/* If it is unaffordable, `ret_kind` is the limit that it would pass. */
Affordability purse_check(Purse *purse, const Cost *cost, CostKind *ret_kind);

void purse_reserve(Purse *purse, const Cost *cost);
void purse_settle(Purse *purse, const Cost *reserved, const Cost *spent);

/* Gives the ceiling to write. */
Cost purse_start_saving(Purse *purse);
void purse_finish_saving(Purse *purse);
