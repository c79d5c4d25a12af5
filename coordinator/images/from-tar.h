/* Makes an ext4 image from a root filesystem's tar, over libext2fs.
 *
 * Entries go straight into the image, and never onto the host. So they keep their owners and devices with no
 * privilege, and a link among them can lead only to another place in the image. */
#pragma once

#include <stdatomic.h>

#include "lib/base/error.h"

/* `image` must not exist yet, and the caller removes it after a failure. -EINVAL if the tar is at fault. -ECANCELED
 * soon after another thread sets `*cancelled`, which may be NULL. */
int image_from_tar(const char *tar, const char *image, const atomic_bool *cancelled, Error *error);
