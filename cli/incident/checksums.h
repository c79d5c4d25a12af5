/* A folder's list of hashes, in the form that `sha256sum --check` reads. */
#pragma once

#include "lib/base/json.h"

#define CHECKSUMS_NAME "SHA256SUMS"

/* Makes a folder that only its owner can read. One that is there already must be empty. */
int folder_make_empty(const char *folder, Error *error);

/* The text, for every file in the folder but that list and what starts with its name. */
int checksums_make(const char *folder, char **ret, Error *error);
