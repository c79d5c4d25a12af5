#include "coordinator/kernels/choice.h"

#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

/* The latest rollout on the sandbox's channel that has a say about this kernel decides. */
static bool was_taken_back(const Fleet *fleet, const Sandbox *sandbox, const char *kernel) {
    for (size_t i = fleet->rollouts.count; i-- > 0;) {
        const Rollout *rollout = fleet->rollouts.items[i];
        bool was_rolled_back = !isempty(rollout->cause);

        if (!streq(rollout->channel, sandbox_channel(sandbox)) || rollout->keeps_kernels)
            continue;
        if (streq(rollout->to_kernel, kernel))
            return was_rolled_back;
        if (rollout->may_reopen && rollout->wave > 0 && !was_rolled_back &&
            (rollout->ended_usec == 0 || (rollout->has_soaked && rollout->ended_usec >= sandbox->created_usec)))
            return true;
    }
    return false;
}

const char *sandbox_choose_kernel(const Fleet *fleet, const Sandbox *sandbox, const char *offered) {
    const char *last = sandbox->order.last_kernel;

    if (streq(last, offered) || !kernel_is_usable(fleet, last))
        return offered;
    if (!isempty(offered) && !kernel_is_older(fleet, offered, last))
        return offered;
    return was_taken_back(fleet, sandbox, last) ? offered : last;
}

int sandbox_choose_boot_kernel(const Fleet *fleet, const Sandbox *sandbox, const Channel *channel, const char **ret,
                               Error *error) {
    bool is_being_moved = sandbox->progress.has_slot && !sandbox->progress.is_blamed && !sandbox->order.is_withdrawn &&
                          streq(sandbox_channel(sandbox), channel->name);
    const char *offered = channel_boot_kernel(channel), *kernel;
    int r;

    /* Keep the rollout's order, so that a reboot is no way around it. */
    if (is_being_moved && kernel_is_usable(fleet, sandbox->order.kernel)) {
        *ret = sandbox->order.kernel;
        return 0;
    }

    kernel = sandbox_choose_kernel(fleet, sandbox, offered);
    if (streq(kernel, offered)) {
        r = channel_check_kernel(fleet, channel, error);
        if (r < 0)
            return r;
    }
    if (!map_get(&fleet->kernels, kernel))
        return error_set(error, -EBUSY,
                         "sandbox %s last ran kernel " DIGEST_SHORT
                         ", which this coordinator lacks; publish that again",
                         sandbox->name, kernel);

    *ret = kernel;
    return 0;
}
