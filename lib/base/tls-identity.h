/* What a TLS server shows its clients: a chain of certificates, and the first one's key. */
#pragma once

#include <gnutls/abstract.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#define TLS_CHAIN_MAX 8
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

typedef struct TlsIdentity {
    gnutls_pcert_st *chain;
    unsigned chain_length;
    gnutls_privkey_t key;
} TlsIdentity;

/* Both are PEM. What it had before is not freed, because a handshake may still have that. */
int tls_identity_set(TlsIdentity *identity, const char *certificates, const char *key, Error *error);

/* Makes one that signs itself. `ret_key_hash` may be NULL. */
int tls_identity_generate(TlsIdentity *identity, const char *title, const char *name, uint8_t ret_key_hash[32],
                          Error *error);

/* Once its servers have stopped. */
void tls_identity_done(TlsIdentity *identity);

/* An identity in two files that somebody else renews. */
typedef struct TlsFiles {
    char *certificate_path, *key_path;

    TlsIdentity *identity;
    Digest last_read; /* of their contents, or of the reason why they could not be read */
    Watch check;
} TlsFiles;

int tls_files_load(TlsFiles *files, TlsIdentity *identity, Error *error);

/* From now on it reads them again whenever they change. A pair that cannot be used is logged, and the old one stays. */
void tls_files_follow(TlsFiles *files, sd_event *event);
