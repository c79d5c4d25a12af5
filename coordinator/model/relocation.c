#include "coordinator/model/relocation.h"

#include "coordinator/model/columns.h"

const char *const relocation_stage_names[] = {"waiting", "copying", "handing-over", "landing", "clearing",
                                              "ended",   NULL};

static const Attribute relocation_attributes[] = {
    TEXT(Relocation, id),
    TEXT(Relocation, sandbox),
    NUMBER(Relocation, number),
    TEXT(Relocation, source_name),
    TEXT(Relocation, target_name),
    ENUM(Relocation, stage, relocation_stage_names),
    NUMBER(Relocation, cpus),
    NUMBER(Relocation, memory_mib),
    NUMBER(Relocation, disk_mib),
    NUMBER(Relocation, drain_usec),
    FLAG(Relocation, may_go_cold),
    FLAG(Relocation, is_for_drain),
    FLAG(Relocation, resumes),
    TEXT(Relocation, cold_reason),
    TEXT(Relocation, error),
    NUMBER(Relocation, copied_bytes),
    NUMBER(Relocation, started_usec),
    NUMBER(Relocation, ended_usec),
    {0},
};

static void free_unstored(void *record) {
    free(((Relocation *)record)->detail);
}

const RecordType relocation_record = {
    .table = "relocations",
    .size = sizeof(Relocation),
    .key_count = 1,
    .attributes = relocation_attributes,
    .free_unstored = free_unstored,
};
