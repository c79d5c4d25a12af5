/* The certificates that the broker shows to guests, from the node's own CA. */
#pragma once

#include <gnutls/gnutls.h>

#include "lib/base/error.h"
#include "proto/broker.pb-c.h"

/* `pem` is the CA's certificate and key. */
void authority_start(const char *pem);

/* The credentials for a host name, which last as long as the process. */
int authority_get_credentials(const char *name, gnutls_certificate_credentials_t *ret, Error *error);

/* Those that a sandbox has brought from another node, or NULL. The caller frees them. `heritage` may be NULL. */
gnutls_certificate_credentials_t authority_get_carried(const Heritage *heritage, const char *name);
