/* The root filesystems that sandboxes are made from. */
#pragma once

#include "coordinator/access/caller.h"

#define IMAGES_MAX 1000

int image_find(const Fleet *fleet, const char *name, Image **ret, Error *error);

/* Enters a file that has been stored. 1 if the name is new. Sandboxes keep the image that they were made from. */
int image_add(Fleet *fleet, const Caller *caller, const char *name, const Digest *digest, uint64_t size, Image **ret,
              Error *error);
int image_remove(Fleet *fleet, const Caller *caller, Image *image, Error *error);

/* Whether a name or a sandbox needs the file with this digest. */
bool image_is_used(const Fleet *fleet, const char *digest);

/* A node may fetch only the images of its own sandboxes. */
int image_check_fetch(const Fleet *fleet, const Caller *caller, const char *digest, Error *error);
