/* One budget, a sandbox's or a task's. This is pure.
 *
 * Nothing is spent that is not under a ceiling on disk, and after a crash the ceiling counts as spent. It is raised
 * a hundredth of the limit further than is needed, so that most requests do not wait for the disk. */
#pragma once

#include "lib/secret/cost.h"

typedef struct Budget {
    Cost limit, spent, reserved;
    Cost saved;  /* the ceiling on disk is at least this */
    Cost saving; /* the one that was last sent to be saved */
    Cost wanted;
    Cost refused_under; /* the limit at its last refusal */
} Budget;

/* From best to worst, so that MAX() combines two. */
typedef enum Affordability {
    AFFORDABLE,
    AFFORDABLE_ONCE_SAVED,
    AFFORDABLE_IF_OTHERS_SETTLE_LOW,
    UNAFFORDABLE,
} Affordability;

Budget budget_resume(const Cost *ceiling);

/* If it is unaffordable, `ret_kind` is the limit that it would pass. */
Affordability budget_check(Budget *budget, const Cost *cost, CostKind *ret_kind);
Affordability budget_check_under(Budget *budget, const Cost *limits, const Cost *cost, CostKind *ret_kind);

void budget_reserve(Budget *budget, const Cost *cost);
void budget_settle(Budget *budget, const Cost *reserved, const Cost *spent);

/* Gives the ceiling to write. */
Cost budget_start_saving(Budget *budget);
void budget_finish_saving(Budget *budget);
