/* Changes what a sandbox's node is told to do. The caller has checked the change, and saves the sandbox afterwards. */
#pragma once

#include "coordinator/model/fleet.h"

#define DEFAULT_DRAIN_USEC (5 * USEC_PER_MINUTE)

typedef struct Move {
    const char *kernel;
    usec_t drain_usec;
    bool needs_clearance, carries;
} Move;

/* Asks for one boot of the kernel. */
void order_move(Sandbox *sandbox, const Move *move);

/* The same for a move that its owner asked for. */
void order_reboot(Sandbox *sandbox, const char *kernel, bool carries);

void order_pause(Sandbox *sandbox);
void order_resume(Sandbox *sandbox, const char *kernel);

void order_stop(Sandbox *sandbox);
void order_removal(Sandbox *sandbox);

/* A stop after a drain, until its node is back in service. */
void order_park(Sandbox *sandbox, usec_t drain);

/* The same with a pause, which turns into that stop if it fails. The second is for one that is paused already. */
void order_park_paused(Sandbox *sandbox, usec_t drain);
void order_stay_parked(Sandbox *sandbox);

/* Tells its node that this relocation has ended with the sandbox there. */
void order_settle(Sandbox *sandbox, uint64_t relocation);

/* A stop with a new move, so that no earlier report can pass for the end of this order. */
void order_fresh_stop(Sandbox *sandbox, bool is_parked);

/* The move ends with nothing done, unless its drain has begun. */
void order_withdraw(Sandbox *sandbox);
void order_shorten_drain(Sandbox *sandbox, usec_t drain);

/* With "", it may go to an older kernel than it has had. */
void order_set_last_kernel(Sandbox *sandbox, const char *kernel);

/* Narrows down which kernels it may be on. */
void order_follow_report(Sandbox *sandbox, const SandboxReport *report);

/* These two take a node's word where it is ahead, as after a restore. The second is false if the node is not ahead. */
void order_adopt(Sandbox *sandbox, const SandboxSpec *stray);
bool order_catch_up(Sandbox *sandbox, const SandboxReport *report);

/* What its last order is for, in words for its owner. */
char *order_describe(const Fleet *fleet, const Sandbox *sandbox);
