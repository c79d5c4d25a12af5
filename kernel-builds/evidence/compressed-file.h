/* Reads one file that may be compressed, as changelogs and tables often are. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* Fails for a file that unpacks to more than 64 MiB. */
int compressed_file_read(const char *path, Buffer *ret, Error *error);
