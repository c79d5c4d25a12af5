/* The folders of the state folder, and the files in them. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* Makes the folders of paths.h below `parent`, and removes the partial files that a crash left. */
int files_prepare_folders(const char *parent, Error *error);

/* Such as "kernels/DIGEST". */
bool files_is_stored_path(const char *path);
int files_list_stored(const char *parent, Vector *ret, Error *error);
