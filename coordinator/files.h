/* What the coordinator keeps beside its database. The paths are relative to the state folder, which is
 * the current one. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/vector.h"

#define DATABASE_PATH "refit.db"
#define LOCK_PATH "lock"
#define ADMIN_TOKEN_PATH "admin.token"
#define CERTIFICATE_PATH "tls.crt"
#define SECRETS_KEY_PATH "secrets.key" /* unless it is configured to be elsewhere */

/* The stored files are in these, and are named by their digests. */
#define KERNELS_FOLDER "kernels"
#define IMAGES_FOLDER "images"
#define FEEDS_FOLDER "feeds"
#define STORED_PATH_SIZE (sizeof(KERNELS_FOLDER "/") + DIGEST_LENGTH)

#define UPLOADS_FOLDER "uploads"

/* Makes these folders below `parent`, and removes the partial files that a crash left. */
int files_prepare_folders(const char *parent, Error *error);

/* Such as "kernels/DIGEST". */
bool files_is_stored_path(const char *path);
int files_list_stored(const char *parent, Vector *ret, Error *error);
