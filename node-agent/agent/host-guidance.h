/* Holds the host against what Firecracker's makers advise for one that runs strangers' code. It is as true for QEMU. */
#pragma once

#include "lib/base/checklist.h"

/* Each finding is a warning. */
void host_guidance_check(Checklist *list);
