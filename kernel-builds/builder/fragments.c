/* Compiles the configuration fragments in, so that an installed `refit` needs no checkout. */
#include "kernel-builds/builder/kconfig.h"

#define EMBED(symbol, file)                                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"kernel-builds/config/" file "\"\n.byte 0\n.popsection"); \
    extern const char symbol[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

EMBED(machine, "machine.config");
EMBED(userspace, "userspace.config");
EMBED(hardening, "hardening.config");
EMBED(left_out, "left-out.config");

const Fragment builtin_fragments[] = {
    {"machine.config", machine},
    {"userspace.config", userspace},
    {"hardening.config", hardening},
    {"left-out.config", left_out},
    {0},
};
