/* The initramfs that every guest boots from. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define CRIU_PROGRAM "refit-criu"

/* Where a guest finds its parts. */
#define INITRAMFS_INIT "/init"
#define INITRAMFS_CRIU "/criu"
#define INITRAMFS_PUBLIC_ROOTS "/public-roots.crt"

/* A cpio archive of refit-init and CRIU, which lie beside this program, and of the CAs that this host trusts. */
int initramfs_make(Buffer *ret, Error *error);
