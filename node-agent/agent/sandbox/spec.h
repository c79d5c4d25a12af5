/* What the coordinator has ordered for a sandbox: a SandboxSpec that has been checked. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/schema.h"
#include "lib/link/link.h"

typedef enum Goal {
    GOAL_STOPPED,
    GOAL_RUNNING,
    GOAL_REMOVED,
    GOAL_PAUSED,
    GOAL_COUNT,
} Goal;

typedef struct Spec {
    Id id;
    char name[NAME_LENGTH_MAX + 1];
    Goal goal;
    Digest image, kernel;
    uint64_t move; /* 0 only while no order for the sandbox has been understood */
    uint64_t relocation;
    usec_t drain_usec, idle_usec;
    MachineSettings machine;
    bool needs_clearance, withdrawn, held, stops_gently, quarantined, carries;
    char ancestors[ANCESTORS_SIZE];
} Spec;

/* Fails for an order with a field, a goal or a value that this agent does not know. */
int spec_from_message(const SandboxSpec *message, Spec *ret, Error *error);

SandboxSpec__Goal goal_to_message(Goal goal);
