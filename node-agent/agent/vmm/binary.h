/* The VMM's program, which an upgrade replaces while VMs from the old one go on running. */
#pragma once

#include <sys/stat.h>

#include "lib/base/digest.h"
#include "lib/base/worker.h"

typedef struct VmmBinary {
    const char *path;
    Worker *worker;
    Callback on_change;
    void *userdata;

    Digest digest;
    char version[128]; /* as it describes itself; may be "" */
    struct stat inspected;
    bool is_busy;
} VmmBinary;

/* False while a worker finds the digest and version of a program that has changed. */
bool vmm_binary_is_known(VmmBinary *binary);
