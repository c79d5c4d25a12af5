/* The system calls that QEMU may make, from its first instruction on. Any other kills it. Once it has started,
 * its own filter also takes exec away. */
#pragma once

#include "lib/base/error.h"

int syscalls_restrict(Error *error);
