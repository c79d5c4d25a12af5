/* A simulated VM. */
#pragma once

#include "node-agent/agent/vmm/vm.h"

struct Vm {
    Vms *vms;
    Id id;
    VmState state;
};
