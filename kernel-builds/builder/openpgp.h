/* Checks a detached OpenPGP signature with gpg, in a home folder of its own. */
#pragma once

#include "lib/base/error.h"

/* `keyring` is a file of public keys, armoured or not. The signer is given as its primary fingerprint. */
int openpgp_verify(const char *keyring, const char *signature, const char *file, char **ret_signer, Error *error);
