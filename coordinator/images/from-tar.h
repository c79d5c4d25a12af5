/* Makes an ext4 image from a root filesystem's tar, over libext2fs.
 *
 * Entries go straight into the image, and never onto the host. So they keep their owners and devices with no
 * privilege, and a link among them can lead only to another place in the image. */
#pragma once

#include "common/error.h"

#define IMAGE_ENTRIES_MAX 5000000
#define IMAGE_CONTENTS_SIZE_MAX (IMAGE_SIZE_MAX / 8 * 7) /* the rest is for the filesystem's own needs */

/* `image` must not exist yet. -EINVAL if the tar is at fault. */
int image_from_tar(const char *tar, const char *image, Error *error);
