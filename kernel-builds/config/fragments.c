#include "kernel-builds/config/fragments.h"

#include "lib/base/embed.h"
#include "lib/base/text.h"

EMBED(machine, "kernel-builds/config/machine.config");
EMBED(userspace, "kernel-builds/config/userspace.config");
EMBED(carry, "kernel-builds/config/carry.config");
EMBED(optional, "kernel-builds/config/optional.config");
EMBED(hardening, "kernel-builds/config/hardening.config");
EMBED(left_out, "kernel-builds/config/left-out.config");
EMBED(containers, "kernel-builds/config/containers.config");

const Fragment *builtin_fragments(KernelProfile profile) {
    static const Fragment minimal[] = {
        {.name = "machine.config", .text = machine},
        {.name = "userspace.config", .text = userspace},
        {.name = "carry.config", .text = carry},
        {.name = "optional.config", .text = optional},
        {.name = "hardening.config", .text = hardening},
        {.name = "left-out.config", .text = left_out},
        {0},
    };
    static const Fragment with_containers[] = {
        {.name = "machine.config", .text = machine},       {.name = "userspace.config", .text = userspace},
        {.name = "carry.config", .text = carry},           {.name = "optional.config", .text = optional},
        {.name = "hardening.config", .text = hardening},   {.name = "left-out.config", .text = left_out},
        {.name = "containers.config", .text = containers}, {0},
    };

    return profile == KERNEL_PROFILE_CONTAINERS ? with_containers : minimal;
}

bool option_is_required(const char *option) {
    _cleanup_free_ char *line = xasprintf("\n%s=y\n", option);

    for (const Fragment *fragment = builtin_fragments(KERNEL_PROFILE_DEFAULT); fragment->name; fragment++)
        if (fragment->text != optional && strstr(fragment->text, line))
            return true;
    return false;
}
