/* What the coordinator keeps beside its database. The paths are relative to the state folder, which is the current one.
 */
#pragma once

#include "lib/base/digest.h"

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
