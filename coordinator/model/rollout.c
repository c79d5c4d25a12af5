#include "coordinator/model/rollout.h"

#include "coordinator/model/columns.h"

const char *const rollout_state_names[] = {"staging", "moving",     "rolling-back", "done", "halted",
                                           "aborted", "superseded", "rolled-back",  NULL};

static void free_unstored(void *record) {
    Rollout *rollout = record;

    strings_done(&rollout->surveys);
    map_free_values(&rollout->groups);
}

static const Attribute rollout_attributes[] = {
    NUMBER(Rollout, id),
    TEXT(Rollout, channel),
    TEXT(Rollout, from_kernel),
    TEXT(Rollout, to_kernel),
    TEXT(Rollout, author),
    FLAG(Rollout, is_for_vmm),
    FLAG(Rollout, keeps_kernels),
    FLAG(Rollout, may_reopen),
    TEXT(Rollout, owner_failures),
    TEXT(Rollout, worst_owner),
    NUMBER(Rollout, worst_owner_failures),
    TEXT(Rollout, waves),
    TEXT(Rollout, max_unavailable),
    TEXT(Rollout, max_failures),
    TEXT(Rollout, windows),
    NUMBER(Rollout, max_per_node),
    NUMBER(Rollout, max_per_group),
    TEXT(Rollout, group_label),
    NUMBER(Rollout, soak_usec),
    NUMBER(Rollout, drain_usec),
    NUMBER(Rollout, health_timeout_usec),
    FLAG(Rollout, is_emergency),
    FLAG(Rollout, rolls_back),
    ENUM(Rollout, state, rollout_state_names),
    FLAG(Rollout, is_paused),
    FLAG(Rollout, condemns_kernel),
    NUMBER(Rollout, wave),
    NUMBER(Rollout, soak_until_usec),
    NUMBER(Rollout, moved),
    NUMBER(Rollout, total),
    NUMBER(Rollout, tried),
    NUMBER(Rollout, failures),
    NUMBER(Rollout, left_behind),
    NUMBER(Rollout, carried),
    NUMBER(Rollout, went_cold),
    NUMBER(Rollout, lost_processes),
    FLAG(Rollout, is_cold),
    TEXT(Rollout, detail),
    TEXT(Rollout, last_failure),
    TEXT(Rollout, cause),
    TEXT(Rollout, blamed_owners),
    FLAG(Rollout, has_soaked),
    NUMBER(Rollout, move_usec),
    NUMBER(Rollout, started_usec),
    NUMBER(Rollout, ended_usec),
    NUMBER(Rollout, last_sandbox_number),
    MILESTONES(Rollout),
    {0},
};

const RecordType rollout_record = {
    .table = "rollouts",
    .size = sizeof(Rollout),
    .key_count = 1,
    .attributes = rollout_attributes,
    .free_unstored = free_unstored,
};
