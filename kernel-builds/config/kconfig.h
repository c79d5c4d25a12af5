/* The options that a build asks for, and the check that Kconfig kept them.
 *
 * A fragment is a .config file with comments. A line "#! since 6.9" or "#! before 6.9" limits what follows
 * to those kernels, up to the next such line or "#! always". A later request replaces an earlier one. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/map.h"
#include "lib/bundle/kernel-version.h"

#define FRAGMENT_SIZE_MAX MIB
#define KCONFIG_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

typedef struct Fragment {
    const char *name;
    const char *text;
} Fragment;

typedef struct Kconfig {
    Map settings; /* by option name */
} Kconfig;

int kconfig_add(Kconfig *kconfig, const Fragment *fragment, KernelVersion version, Error *error);

int kconfig_add_file(Kconfig *kconfig, const char *path, KernelVersion version, Error *error);

/* The value of "CONFIG_X": "n" where it is unset. */
const char *kconfig_value(const Kconfig *kconfig, const char *option);

/* As a .config file. */
char *kconfig_format(const Kconfig *kconfig);

/* Fails, naming the options, unless `actual` has every setting of `wanted`. */
int kconfig_check(const Kconfig *wanted, const Kconfig *actual, Error *error);

void kconfig_done(Kconfig *kconfig);

/* With its CONFIG_, which the text may lack. NULL if it is not a name. */
char *kconfig_option_name(const char *text);
