/* A signed statement that a kernel must never boot again. The coordinator only passes it on. */
#pragma once

#include "lib/bundle/minisign.h"

#define REVOCATIONS_MAX 10000

/* The text of a .minisig file over the kernel's digest. */
char *revocation_sign(const SecretKey *key, const char *digest);

/* As signature_verify(). */
int revocation_verify(const Keyring *trusted, const char *digest, const char *signature, Error *error);
