/* The version of a kernel source tree, from its top Makefile. */
#pragma once

#include "lib/base/error.h"
#include "lib/bundle/kernel-version.h"

int source_tree_version(const char *tree, KernelVersion *ret, Error *error);
