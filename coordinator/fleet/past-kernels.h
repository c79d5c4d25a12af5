/* The kernels that a sandbox has run, as one text: "MINUTE DIGEST,MINUTE DIGEST", with the oldest first.
 *
 * The times are whole minutes since 1970, so that the sandboxes which a rollout moves together share one copy of it. */
#pragma once

#include "coordinator/model/sandbox.h"

#define PAST_KERNELS_MAX 20

typedef struct PastKernel {
    char digest[DIGEST_SHORT_LENGTH + 1]; /* its start */
    usec_t since_usec;                    /* 0 if that is not known */
} PastKernel;

typedef struct PastKernels {
    PastKernel items[PAST_KERNELS_MAX];
    size_t count;
} PastKernels;

PastKernels past_kernels_of(const Sandbox *sandbox);

/* The sandbox's text, with this kernel as its last. NULL if that changes nothing. */
char *past_kernels_extend(const Sandbox *sandbox, const char *kernel, usec_t now);
