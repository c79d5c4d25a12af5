/* The signed part of a bundle: what the kernel is, where it came from, and the hash of every file.
 * Readers ignore keys that they do not know, so a later release can add some. */
#pragma once

#include "lib/base/json.h"
#include "lib/bundle/kernel-version.h"

#define MANIFEST_FORMAT "refit-kernel"
#define MANIFEST_FORMAT_VERSION 1
#define MANIFEST_SIZE_MAX MIB

/* The only architecture that Refit builds for and runs. */
#define ARCHITECTURE "x86_64"

/* Which of the built-in configurations a kernel starts from. */
typedef enum KernelProfile {
    KERNEL_PROFILE_DEFAULT,
    KERNEL_PROFILE_CONTAINERS,
} KernelProfile;

extern const char *const kernel_profile_names[];

/* The strings point into `json`. */
typedef struct Manifest {
    json_t *json;
    KernelVersion version;
    const char *release; /* what `uname -r` prints */
    const char *architecture;
    usec_t built_usec;
    KernelProfile profile;

    KernelVersion source_version; /* before the patches */
    usec_t source_released_usec;  /* 0 where the source does not say */
    const char *debian_version;   /* "" unless the source was Debian's */
} Manifest;

int manifest_parse(const char *text, size_t size, Manifest *ret, Error *error);
void manifest_done(Manifest *manifest);
