/* What the fleet benchmark's programs have in common. See "A large fleet" in docs/benchmarks.md. */
#pragma once

#include <stdio.h>

#include "lib/base/digest.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

#define SIMULATED_CPUS 256
#define SIMULATED_MEMORY_MIB (256 * KIB)

/* So that no program has to tell another. */
static inline LinkKey simulated_key(uint64_t node) {
    Digest digest = digest_of(&node, sizeof(node));
    LinkKey key;

    memcpy(&key, digest.hex, sizeof(key));
    return key;
}

static inline _Noreturn void give_up(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(EXIT_FAILURE);
}

static inline uint64_t number_argument(const char *text) {
    uint64_t number;

    if (parse_uint(text, &number) < 0)
        give_up("an argument is not a number");
    return number;
}
