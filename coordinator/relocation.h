/* The commands that give an existing fleet a new home. Each prints what it did. */
#pragma once

#include "coordinator/config.h"

int relocate_from_backup(const CoordinatorConfig *config, const char *path, bool json, Error *error);
int relocate_to_postgresql(const CoordinatorConfig *config, bool json, Error *error);
