/* What the rest of the agent must know about Firecracker. */
#pragma once

#include "lib/base/error.h"

#define FIRECRACKER_PROGRAM "firecracker"
#define FIRECRACKER_CPUS_MAX 32

/* The first that takes back the pages which a guest reports as free. */
#define FIRECRACKER_MINOR_VERSION_MIN 14

/* `description` is what it says of itself, such as "Firecracker v1.16.1". */
int firecracker_check_version(const char *description, Error *error);
