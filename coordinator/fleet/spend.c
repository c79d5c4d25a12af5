#include "coordinator/fleet/spend.h"

void sandbox_take_spend(Sandbox *sandbox, const Spend *reported) {
    const SandboxSpend spend = {.total = cost_from_message(reported), .is_estimate = reported && reported->is_estimate};

    if (!sandbox->spend && cost_equal(&spend.total, &(Cost){0}))
        return;

    if (!sandbox->spend)
        sandbox->spend = new0(SandboxSpend);
    *sandbox->spend = spend;
}
