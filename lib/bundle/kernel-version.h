/* Upstream kernel versions: 6.2, 6.1.170, 2.6.39.1, 7.1-rc3. */
#pragma once

#include "lib/base/base.h"

/* All zero is "no version". */
typedef struct KernelVersion {
    uint16_t major, minor;
    uint16_t series;    /* the 39 of 2.6.39.1, from when a branch took three numbers */
    uint16_t stable;    /* 0 for the mainline release that starts a branch */
    uint16_t candidate; /* the 3 of -rc3 */
} KernelVersion;

/* Also takes a leading "v". */
int kernel_version_parse(const char *text, KernelVersion *ret);

/* Takes the version from the front of a release string such as "6.1.170-3", "6.1.170+" or "7.0~rc7-1". A
 * pre-release is read as its release candidate or refused, and never taken for the release. */
int kernel_version_parse_release(const char *text, KernelVersion *ret);

int kernel_version_compare(KernelVersion a, KernelVersion b);
bool kernel_version_same_branch(KernelVersion a, KernelVersion b);

/* Whether `version` has all that `release` did. A stable release speaks for its own branch only. */
bool kernel_version_contains(KernelVersion version, KernelVersion release);

/* Orders after every release of this branch, and no later than the next real one. */
KernelVersion kernel_version_next_branch(KernelVersion version);

static inline bool kernel_version_is_set(KernelVersion version) {
    return version.major > 0;
}

#define KERNEL_VERSION_TEXT_SIZE 40
const char *kernel_version_format(char text[KERNEL_VERSION_TEXT_SIZE], KernelVersion version);
#define FORMAT_VERSION(version) kernel_version_format((char[KERNEL_VERSION_TEXT_SIZE]){0}, (version))
