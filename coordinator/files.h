/* What the coordinator keeps beside its database. The paths are relative to the state folder, which is
 * the current one. */
#pragma once

#define DATABASE_PATH "refit.db"
#define ADMIN_TOKEN_PATH "admin.token"
#define CERTIFICATE_PATH "tls.crt"
#define SECRETS_KEY_PATH "secrets.key" /* unless it is configured to be elsewhere */

/* The files in these are named by their digests. */
#define KERNELS_FOLDER "kernels"
#define IMAGES_FOLDER "images"
#define FEEDS_FOLDER "feeds"

#define UPLOADS_FOLDER "uploads"
