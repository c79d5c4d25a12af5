/* The initramfs that every guest boots from. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* A cpio archive with the program at `init_path` as its /init. */
int initramfs_make(const char *init_path, Buffer *ret, Error *error);
