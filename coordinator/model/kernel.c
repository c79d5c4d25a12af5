#include "coordinator/model/kernel.h"

#include "coordinator/model/columns.h"

static const Attribute kernel_attributes[] = {
    TEXT(Kernel, digest),       TEXT(Kernel, version),          TEXT(Kernel, release),
    TEXT(Kernel, signer),       TEXT(Kernel, source_version),   NUMBER(Kernel, source_released_usec),
    NUMBER(Kernel, built_usec), NUMBER(Kernel, published_usec), NUMBER(Kernel, overdue),
    TEXT(Kernel, containment),  TEXT(Kernel, contained_for),    {0},
};

const RecordType kernel_record = {
    .table = "kernels",
    .size = sizeof(Kernel),
    .key_count = 1,
    .attributes = kernel_attributes,
};

static const Attribute revocation_attributes[] = {
    TEXT(Revocation, kernel), TEXT(Revocation, signature),      TEXT(Revocation, reason),
    TEXT(Revocation, author), NUMBER(Revocation, revoked_usec), {0},
};

const RecordType revocation_record = {
    .table = "revocations",
    .size = sizeof(Revocation),
    .key_count = 1,
    .attributes = revocation_attributes,
};

static const Attribute channel_attributes[] = {
    TEXT(Channel, name), TEXT(Channel, kernel), TEXT(Channel, newer_kernel), {0}};

const RecordType channel_record = {
    .table = "channels",
    .size = sizeof(Channel),
    .key_count = 1,
    .attributes = channel_attributes,
};
