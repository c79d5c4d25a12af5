/* A sandbox holds a slot from a rollout's order until it is seen to work again, and the caps count slots.
 *
 * Its node may begin the drain only under a clearance, which is short and is renewed with each heartbeat. So when a
 * node vanishes, there comes a time by which whatever it could still have begun is over. Then its slots are reused. */
#pragma once

#include "coordinator/model/fleet.h"

/* What a move is given beyond its drain, to stop one VM and start the next. */
#define HANDOVER_USEC (2 * USEC_PER_MINUTE)

/* A move that has not ended this long after its drain could have is withdrawn, and counts as a failure. */
#define MOVE_PATIENCE_USEC (15 * USEC_PER_MINUTE)

#define ATTEMPTS_MAX 3

/* One whose time to live ends within the drain is left to expire instead, once. */
void slot_take(Fleet *fleet, Sandbox *sandbox, Rollout *rollout, const char *kernel, Clock now);

/* Whether the rollout did so, and its owner has not given it more time since. */
bool slot_is_spared(const Sandbox *sandbox, const Rollout *rollout);

/* Those of its moves that have not begun to drain end with nothing done. Each keeps its slot until the node says so. */
void slots_withdraw(Fleet *fleet, const Rollout *rollout);

/* For a rollout that starts: drains under way get no longer than its own, and whoever an earlier one has moved to its
 * kernel is judged by its gates. */
void slots_inherit(Fleet *fleet, Rollout *rollout);

/* Counts it as a failure if its last report calls for that. A sandbox counts at most once. */
void slot_check_gates(Fleet *fleet, Sandbox *sandbox);

/* For a rollback by hand, which tries every sandbox afresh. */
void slots_reset_attempts(Fleet *fleet, const Rollout *rollout);

/* Frees those that are done with, or have expired. */
void slots_tend(Fleet *fleet, Clock now);
void slots_tend_node(Fleet *fleet, Node *node, Clock now);

/* The ids of the node's sandboxes that may begin to drain. They are borrowed. */
Vector slots_list_cleared(const Node *node);

void slot_release(Fleet *fleet, Sandbox *sandbox);
