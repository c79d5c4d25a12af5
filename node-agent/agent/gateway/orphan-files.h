/* For a folder of files that are each named "SANDBOX.PART". */
#pragma once

#include "lib/base/map.h"

/* Removes those of any sandbox that is not among `sandboxes`, which are by id. */
void remove_orphan_files(const char *folder, const Map *sandboxes);
