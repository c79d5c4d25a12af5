/* The coordinator's memory and decisions. A crash keeps only what the store would have. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/coverage/census.h"
#include "tests/sim/sim.h"

typedef struct Leader {
    Sim sim; /* first, so that a callback can find the rest */
    Fleet fleet;
    Census census;
    Vector reporting_labels;
    Caller admin;
    bool has_many_owners; /* one for each sandbox */
    uint64_t forks;

    usec_t down_until_usec;
    int64_t calendar_offset_usec;
    uint64_t sequences[SIM_NODES_MAX];
} Leader;

void leader_start(Leader *leader);
Clock leader_clock(const Leader *leader);
bool leader_is_up(const Leader *leader);

void leader_step(Leader *leader);
void leader_crash(Leader *leader, usec_t duration);
void leader_done(Leader *leader);
