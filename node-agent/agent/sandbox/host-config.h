/* The part of the agent's configuration that says how VMs are run. */
#pragma once

#include "lib/base/clock.h"
#include "node-agent/agent/vmm/driver.h"
#include "node-agent/protocol/root.h"

typedef enum AcceleratorChoice {
    USE_KVM,
    USE_KVM_OR_EMULATION,
    USE_EMULATION
} AcceleratorChoice;

typedef struct HostConfig {
    AcceleratorChoice accelerator;
    VmmKind vmm;
    uint64_t memory_bytes; /* for all VMs together */
    uint64_t disk_bytes;   /* for all disks together; 0 for what the filesystem has room for */
    DiskLimits disk_limits;
    uint64_t spares, spare_cpus, spare_memory_bytes;
    usec_t boot_timeout_usec, stop_timeout_usec;
} HostConfig;
