#include "node-agent/gateway/broker/authority.h"

#include "lib/base/certificate.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#define LIFETIME_DAYS 90
#define RENEWAL_USEC (60 * USEC_PER_DAY)

typedef struct Leaf {
    char *name;
    gnutls_certificate_credentials_t credentials;
    usec_t made_usec;
} Leaf;

static char *authority;
static Map leaves;

void authority_start(const char *pem) {
    string_replace(&authority, pem);
    MAP_FOREACH(Leaf, leaf, &leaves)
        leaf->made_usec = 0;
}

/* Returns GnuTLS's own codes. */
static int import_credentials(char *certificate, char *key, gnutls_certificate_credentials_t *ret) {
    const gnutls_datum_t public = {.data = (unsigned char *)certificate, .size = strlen(certificate)};
    const gnutls_datum_t private = {.data = (unsigned char *)key, .size = strlen(key)};
    int r;

    r = gnutls_certificate_allocate_credentials(ret);
    if (r < 0)
        return r;

    return gnutls_certificate_set_x509_key_mem(*ret, &public, &private, GNUTLS_X509_FMT_PEM);
}

static int issue(const char *name, gnutls_certificate_credentials_t *ret, Error *error) {
    _cleanup_free_ char *certificate = NULL, *key = NULL;
    _cleanup_vector_ Vector names = {0};
    int r;

    vector_push(&names, name);
    r = certificate_generate(
        &(CertificateRequest){
            .title = "Refit broker",
            .names = &names,
            .days = LIFETIME_DAYS,
            .issuer = authority,
        },
        &certificate, &key, error);
    if (r < 0)
        return r;

    r = import_credentials(certificate, key, ret);
    if (r < 0)
        return error_set(error, -EIO, "cannot use a certificate for %s: %s", name, gnutls_strerror(r));
    return 0;
}

/* Credentials that are renewed are not freed, because a connection may still use them. */
int authority_get_credentials(const char *name, gnutls_certificate_credentials_t *ret, Error *error) {
    Leaf *leaf = map_get(&leaves, name);
    usec_t now = now_realtime();
    int r;

    if (leaf && now >= leaf->made_usec && now < leaf->made_usec + RENEWAL_USEC) {
        *ret = leaf->credentials;
        return 0;
    }

    r = issue(name, ret, error);
    if (r < 0)
        return r;

    if (!leaf) {
        leaf = new0(Leaf);
        leaf->name = xstrdup(name);
    }
    leaf->credentials = *ret;
    leaf->made_usec = now;
    map_put(&leaves, leaf->name, leaf);
    return 0;
}

static const CarriedCertificate *find_carried(const Heritage *heritage, const char *name) {
    for (size_t i = 0; heritage && i < heritage->n_certificates; i++)
        ARRAY_FOREACH(covered, heritage->certificates[i]->names, heritage->certificates[i]->n_names)
            if (streq(*covered, name))
                return heritage->certificates[i];
    return NULL;
}

gnutls_certificate_credentials_t authority_get_carried(const Heritage *heritage, const char *name) {
    const CarriedCertificate *carried = find_carried(heritage, name);
    gnutls_certificate_credentials_t credentials = NULL;

    if (carried && import_credentials(carried->certificate, carried->key, &credentials) < 0 && credentials)
        gnutls_certificate_free_credentials(TAKE_PTR(credentials));
    return credentials;
}
