/* From source to signed bundle: unpack, patch, configure, compile, boot, sign.
 *
 * The cache holds each result under a hash of everything that went into it:
 *     downloads/       tarballs and keys
 *     trees/HASH/      a worktree, by source, configuration and tools
 *     kernels/HASH/    the unsigned result, by those, the patches and the disabled options */
#pragma once

#include "kernel-builds/builder/patch.h"
#include "kernel-builds/builder/source.h"
#include "lib/bundle/bundle.h"

typedef struct BuildRequest {
    SourceRequest source;
    const Series *series;
    KernelProfile profile;
    const Vector *fragment_paths; /* applied after the built-in ones */
    const Vector *disabled;       /* options to turn off after those, each with its CONFIG_ */
    const Vector *fixes;          /* the CVEs that the patches are said to fix */
    const SecretKey *key;
    const char *cache;
    const char *output; /* NULL to name it after the kernel, in the current folder */
    uint64_t jobs;
    bool keep_tree; /* so that a later build with other patches only relinks */
} BuildRequest;

typedef struct BuildResult {
    Bundle *bundle;
    char *path;
    bool cached;
} BuildResult;

int build_kernel(const BuildRequest *request, BuildResult *ret, Error *error);
void build_result_done(BuildResult *result);
