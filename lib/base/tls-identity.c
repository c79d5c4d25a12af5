#include "lib/base/tls-identity.h"

#include "lib/base/certificate.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define PEM_SIZE_MAX (256 * KIB)
#define CHECK_USEC (2 * USEC_PER_SEC)

DEFINE_CLEANUP(gnutls_certificate_credentials_t, gnutls_certificate_free_credentials)

/* Returns GnuTLS's own codes. */
static int import(TlsIdentity *identity, const gnutls_datum_t *certificates, const gnutls_datum_t *key) {
    _cleanup_(gnutls_certificate_free_credentialsp) gnutls_certificate_credentials_t trial = NULL;
    int r;

    /* Only this way in checks that the key is the certificate's. */
    r = gnutls_certificate_allocate_credentials(&trial);
    if (r < 0)
        return r;

    r = gnutls_certificate_set_x509_key_mem(trial, certificates, key, GNUTLS_X509_FMT_PEM);
    if (r < 0)
        return r;

    identity->chain = xcalloc(TLS_CHAIN_MAX, sizeof(gnutls_pcert_st));
    identity->chain_length = TLS_CHAIN_MAX;
    r = gnutls_pcert_list_import_x509_raw(identity->chain, &identity->chain_length, certificates, GNUTLS_X509_FMT_PEM,
                                          GNUTLS_X509_CRT_LIST_IMPORT_FAIL_IF_EXCEED);
    if (r < 0)
        return r;

    r = gnutls_privkey_init(&identity->key);
    if (r < 0)
        return r;

    return gnutls_privkey_import_x509_raw(identity->key, key, GNUTLS_X509_FMT_PEM, NULL, 0);
}

void tls_identity_done(TlsIdentity *identity) {
    ARRAY_FOREACH(certificate, identity->chain, identity->chain_length)
        gnutls_pcert_deinit(certificate);
    free(identity->chain);
    gnutls_privkey_deinit(identity->key);
    *identity = (TlsIdentity){0};
}

int tls_identity_set(TlsIdentity *identity, const char *certificates, const char *key, Error *error) {
    const gnutls_datum_t public = {.data = (unsigned char *)certificates, .size = strlen(certificates)};
    const gnutls_datum_t private = {.data = (unsigned char *)key, .size = strlen(key)};
    TlsIdentity imported = {0};
    int r;

    r = import(&imported, &public, &private);
    if (r < 0) {
        tls_identity_done(&imported);
        return error_set(error, -EINVAL, "cannot use the TLS certificate and key: %s", gnutls_strerror(r));
    }

    *identity = imported;
    return 0;
}

/* False if that is what was read last time too. */
static bool note_reading(TlsFiles *files, const char *first, const char *second) {
    Hasher hasher = hasher_start();
    Digest digest;

    hasher_add_text(&hasher, first);
    hasher_add_text(&hasher, second);
    digest = hasher_finish(&hasher);
    return !streq(TAKE_VALUE(files->last_read, digest).hex, digest.hex);
}

/* 1 if the identity is new. A failure is given only once. */
static int reload(TlsFiles *files, Error *error) {
    _cleanup_(text_wipep) char *certificates = NULL, *key = NULL;
    int r;

    r = file_read_text(files->certificate_path, PEM_SIZE_MAX, &certificates, error);
    if (r >= 0)
        r = file_read_text(files->key_path, PEM_SIZE_MAX, &key, error);
    if (r < 0)
        return note_reading(files, error->message, "") ? r : 0;
    if (!note_reading(files, certificates, key))
        return 0;

    r = tls_identity_set(files->identity, certificates, key, error);
    return r < 0 ? error_prefix(error, r, "%s and %s", files->certificate_path, files->key_path) : 1;
}

int tls_files_load(TlsFiles *files, TlsIdentity *identity, Error *error) {
    files->identity = identity;
    files->last_read = (Digest){0};
    return reload(files, error);
}

static void on_check(void *userdata) {
    TlsFiles *files = userdata;
    Error error;
    int r = reload(files, &error);

    if (r < 0)
        log_warning("keeping the certificate that was loaded before: %s", error.message);
    else if (r > 0)
        log_info("serving the new certificate in %s", files->certificate_path);
}

void tls_files_follow(TlsFiles *files, sd_event *event) {
    watch_every(&files->check, event, CHECK_USEC, on_check, files);
}

int tls_identity_generate(TlsIdentity *identity, const char *title, const char *name, uint8_t ret_key_hash[32],
                          Error *error) {
    _cleanup_(text_wipep) char *certificate = NULL, *key = NULL;
    _cleanup_vector_ Vector names = {0};
    int r;

    vector_push(&names, name);
    r = certificate_generate(&(CertificateRequest){.title = title, .names = &names, .days = 3650}, &certificate, &key,
                             error);
    if (r < 0)
        return r;

    if (ret_key_hash) {
        r = certificate_key_hash(certificate, ret_key_hash, error);
        if (r < 0)
            return r;
    }

    return tls_identity_set(identity, certificate, key, error);
}
