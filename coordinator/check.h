/* refit-coordinator --check. It changes nothing, so it can run beside a coordinator. */
#pragma once

#include "coordinator/config.h"
#include "lib/base/checklist.h"

Checklist coordinator_check(const CoordinatorConfig *config);
