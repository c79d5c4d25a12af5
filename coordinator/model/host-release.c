#include "coordinator/model/host-release.h"

#include "coordinator/model/columns.h"

const char *const host_part_names[] = {"kernel", "vmm", NULL};

static const Attribute host_release_attributes[] = {
    TEXT(HostRelease, id),           ENUM(HostRelease, part, host_part_names),
    TEXT(HostRelease, name),         NUMBER(HostRelease, released_usec),
    NUMBER(HostRelease, seen_usec),  NUMBER(HostRelease, covered_usec),
    FLAG(HostRelease, has_replaced), {0},
};

const RecordType host_release_record = {
    .table = "host_releases",
    .size = sizeof(HostRelease),
    .key_count = 1,
    .attributes = host_release_attributes,
};
