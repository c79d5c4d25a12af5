#include "lib/bundle/long-term.h"

static const struct {
    KernelVersion branch;
    const char *end;
} branches[] = {
    {.branch = {.major = 5, .minor = 10}, .end = "2026-12"}, {.branch = {.major = 5, .minor = 15}, .end = "2026-12"},
    {.branch = {.major = 6, .minor = 1}, .end = "2027-12"},  {.branch = {.major = 6, .minor = 6}, .end = "2027-12"},
    {.branch = {.major = 6, .minor = 12}, .end = "2028-12"}, {.branch = {.major = 6, .minor = 18}, .end = "2028-12"},
};

const char *long_term_end(KernelVersion version) {
    ARRAY_FOREACH(known, branches, ELEMENTSOF(branches))
        if (kernel_version_same_branch(known->branch, version))
            return known->end;
    return NULL;
}
