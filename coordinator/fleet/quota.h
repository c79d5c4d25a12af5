/* Whether a tenant has room for more. Each function takes NULL for a sandbox that has no tenant.
 *
 * While a quota is at its default, and there are other tenants, it is also no more than four times what the fleet would
 * have left. A refusal is -EDQUOT if some of its sandboxes are about to give room back, and else -EBUSY. */
#pragma once

#include "coordinator/model/fleet.h"

int quota_check_new_sandbox(const Fleet *fleet, const Tenant *tenant, const MachineSettings *machine, Error *error);

/* For one that is stopped, and so has only its disk. */
int quota_check_start(const Fleet *fleet, const Tenant *tenant, const MachineSettings *machine, Error *error);
