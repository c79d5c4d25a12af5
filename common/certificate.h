/* Self-signed TLS certificates, over GnuTLS. */
#pragma once

#include "common/error.h"
#include "common/vector.h"

/* `names` are host names and IP addresses. Both results are PEM. */
int certificate_generate(const Vector *names, char **ret_certificate, char **ret_key, Error *error);

/* The SHA-256 of its public key, as libcurl pins it. */
int certificate_key_hash(const char *certificate, uint8_t ret[32], Error *error);
