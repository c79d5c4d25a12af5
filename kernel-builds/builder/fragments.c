#include "kernel-builds/builder/fragments.h"

#include "lib/base/embed.h"

EMBED(machine, "kernel-builds/config/machine.config");
EMBED(userspace, "kernel-builds/config/userspace.config");
EMBED(hardening, "kernel-builds/config/hardening.config");
EMBED(left_out, "kernel-builds/config/left-out.config");

const Fragment builtin_fragments[] = {
    {"machine.config", machine},
    {"userspace.config", userspace},
    {"hardening.config", hardening},
    {"left-out.config", left_out},
    {0},
};
