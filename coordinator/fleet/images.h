/* The root filesystems that sandboxes are made from. Operators' are shared, and a tenant's are its own. */
#pragma once

#include "coordinator/access/caller.h"

#define IMAGES_MAX 1000
#define TENANT_IMAGES_MAX 100
#define ORIGIN_LENGTH_MAX 512

/* A runner knows of its tenant's own, and of the shared ones that it was given. */
bool image_is_visible(const Fleet *fleet, const Caller *caller, const Image *image);

/* Among the images of `tenant` first, which may be NULL. */
int image_find(const Fleet *fleet, const Caller *caller, const Tenant *tenant, const char *name, Image **ret,
               Error *error);

/* Whether the caller may store an image under this name, and how many bytes it may have. */
int image_check_add(const Fleet *fleet, const Caller *caller, const char *name, uint64_t *ret_size_max, Error *error);

/* Enters a file that has been stored, under the name that `given` has. 1 if that is new. Sandboxes keep the image that
 * they were made from. */
int image_add(Fleet *fleet, const Caller *caller, const Image *given, Image **ret, Error *error);
int image_remove(Fleet *fleet, const Caller *caller, Image *image, Error *error);

/* The digests of the files that a name or a sandbox needs. It points into the fleet. */
Map images_list_used(const Fleet *fleet);

/* A node may fetch only the images of its own sandboxes. */
int image_check_fetch(const Fleet *fleet, const Caller *caller, const char *digest, Error *error);
