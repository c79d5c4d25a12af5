/* Runs the kernel's own build system, reproducibly: nothing of the user, the host, the time or the tree's
 * place reaches the result. */
#pragma once

#include "kernel-builds/config/kconfig.h"
#include "lib/base/clock.h"

/* Output goes to this folder inside the tree, from where kbuild names sources by a relative path. */
#define KBUILD_OBJECTS ".objects"

/* Among the objects: vmlinux without its debug information and relocations, and the packed kernel. */
#define KBUILD_STRIPPED_KERNEL "vmlinux.stripped"
#define KBUILD_BZIMAGE "arch/x86/boot/bzImage"

typedef struct Kbuild {
    const char *tree;
    usec_t timestamp_usec; /* what `uname -v` shows */
    uint64_t jobs;
} Kbuild;

/* tinyconfig, then `wanted`, then the check that Kconfig kept it. */
int kbuild_configure(const Kbuild *kbuild, const Kconfig *wanted, KernelVersion version, Error *error);

/* Makes both, showing progress. */
int kbuild_compile(const Kbuild *kbuild, Error *error);

/* The versions of the compiler and the linker, in one line. */
int kbuild_describe_tools(char **ret, Error *error);
