/* Converts an image in a process of its own.
 *
 * Tenants upload these files, and the libraries that unpack them have had their share of bugs. So the coordinator runs
 * its own program afresh, with none of its keys in memory, and that opens three files and gives up every system call
 * that could reach anything else. */
#pragma once

#include <stdatomic.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"

/* With this as its first argument, refit-coordinator is that process. */
#define CONVERTER_ARGUMENT "convert-image"

typedef struct ImageFacts {
    Digest source_digest; /* "" unless it was a container image */
    char *settings;       /* JSON with only the keys and types that are known; NULL for none */
} ImageFacts;

/* `image` must not exist yet, and the caller removes it after a failure. -EINVAL if the source is at fault. -ECANCELED
 * soon after another thread sets `*cancelled`. */
int converter_run(const char *source, const char *image, uint64_t size_max, const atomic_bool *cancelled,
                  ImageFacts *ret, Error *error);

_Noreturn void converter_main(int argc, char **argv);
