/* TLS certificates, over GnuTLS. All are PEM, with a P-256 key of their own. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

typedef struct CertificateRequest {
    const char *title;   /* its common name */
    const Vector *names; /* the host names and IP addresses of a server; NULL for a CA */
    unsigned days;
    const char *issuer; /* a CA's certificate and key together; NULL to sign itself */
} CertificateRequest;

int certificate_generate(const CertificateRequest *request, char **ret_certificate, char **ret_key, Error *error);

/* Signatures are in base64. */
int certificate_sign(const char *key, const char *text, char **ret, Error *error);
bool certificate_has_signed(const char *certificate, const char *text, const char *signature);

/* The SHA-256 of its public key, as libcurl pins it. */
int certificate_key_hash(const char *certificate, uint8_t ret[32], Error *error);
