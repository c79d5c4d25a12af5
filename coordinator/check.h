/* refit-coordinator --check. It changes nothing, so it can run beside a coordinator. */
#pragma once

#include "common/checklist.h"
#include "coordinator/config.h"

Checklist coordinator_check(const CoordinatorConfig *config);
