/* The OpenPGP keys that sign kernel.org's releases. They are downloaded, and checked against built-in fingerprints. */
#pragma once

#include "lib/base/error.h"

#define RELEASE_KEYS_URL "https://git.kernel.org/pub/scm/docs/kernel/pgpkeys.git/plain/keys"

/* Fetches each afresh from `url`/KEYID.asc, since keys are renewed and revoked, and joins them in a file in `folder`.
 * Where that fails, the last copy serves. */
int release_keys_fetch(const char *url, const char *folder, char **ret_path, Error *error);

bool is_release_key(const char *fingerprint);
