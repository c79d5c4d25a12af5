#include "lib/base/certificate.h"

#include <arpa/inet.h>
#include <gnutls/abstract.h>
#include <gnutls/x509.h>
#include <sodium.h>
#include <time.h>

#include "lib/base/base64.h"

#define DAY_SEC ((time_t)86400)

/* The year 2000, and not now: a certificate that was made under a fast clock must still work once that clock is
 * corrected. */
#define VALID_SINCE_SEC ((time_t)946684800)

DEFINE_CLEANUP(gnutls_x509_crt_t, gnutls_x509_crt_deinit)
DEFINE_CLEANUP(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit)
DEFINE_CLEANUP(gnutls_privkey_t, gnutls_privkey_deinit)
DEFINE_CLEANUP(gnutls_pubkey_t, gnutls_pubkey_deinit)

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){.data = (unsigned char *)text, .size = strlen(text)};
}

static void datum_done(gnutls_datum_t *datum) {
    gnutls_free(datum->data);
}

static int add_name(gnutls_x509_crt_t certificate, const char *name) {
    struct in_addr v4;
    struct in6_addr v6;

    if (inet_pton(AF_INET, name, &v4) == 1)
        return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, &v4, sizeof(v4),
                                                    GNUTLS_FSAN_APPEND);
    if (inet_pton(AF_INET6, name, &v6) == 1)
        return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, &v6, sizeof(v6),
                                                    GNUTLS_FSAN_APPEND);
    return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, name, strlen(name),
                                                GNUTLS_FSAN_APPEND);
}

/* The functions below that take no Error return GnuTLS's own codes. */
static int describe_authority(gnutls_x509_crt_t certificate) {
    int r;

    r = gnutls_x509_crt_set_basic_constraints(certificate, true, 0);
    if (r < 0)
        return r;

    return gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_KEY_CERT_SIGN);
}

static int describe_server(gnutls_x509_crt_t certificate, const Vector *names) {
    int r;

    r = gnutls_x509_crt_set_basic_constraints(certificate, false, -1);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_DIGITAL_SIGNATURE);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, names) {
        r = add_name(certificate, name);
        if (r < 0)
            return r;
    }

    return gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, false);
}

static int fill(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key, const CertificateRequest *request) {
    uint8_t serial[16];
    int r;

    randombytes_buf(serial, sizeof(serial));
    serial[0] = (serial[0] & 0x7f) | 0x40;

    r = gnutls_x509_crt_set_version(certificate, 3);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial));
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, request->title,
                                      strlen(request->title));
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_key(certificate, key);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_activation_time(certificate, VALID_SINCE_SEC);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + request->days * DAY_SEC);
    if (r < 0)
        return r;

    if (request->names)
        return describe_server(certificate, request->names);
    return describe_authority(certificate);
}

/* Strict verifiers require the identifiers of both the subject's and the issuer's key. */
static int sign(gnutls_x509_crt_t certificate, gnutls_x509_crt_t issuer, gnutls_x509_privkey_t issuer_key) {
    uint8_t own_id[20], issuer_id[20];
    size_t size = sizeof(own_id);
    int r;

    r = gnutls_x509_crt_get_key_id(certificate, 0, own_id, &size);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_get_key_id(issuer, 0, issuer_id, &size);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_subject_key_id(certificate, own_id, size);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_set_authority_key_id(certificate, issuer_id, size);
    if (r < 0)
        return r;

    return gnutls_x509_crt_sign2(certificate, issuer, issuer_key, GNUTLS_DIG_SHA256, 0);
}

static int sign_by(gnutls_x509_crt_t certificate, const char *issuer_text) {
    const gnutls_datum_t pem = datum_of(issuer_text);
    _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t issuer = NULL;
    _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
    int r;

    r = gnutls_x509_crt_init(&issuer);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_import(issuer, &pem, GNUTLS_X509_FMT_PEM);
    if (r < 0)
        return r;

    r = gnutls_x509_privkey_init(&key);
    if (r < 0)
        return r;

    r = gnutls_x509_privkey_import2(key, &pem, GNUTLS_X509_FMT_PEM, NULL, 0);
    if (r < 0)
        return r;

    return sign(certificate, issuer, key);
}

static int generate(const CertificateRequest *request, gnutls_datum_t *ret_certificate, gnutls_datum_t *ret_key) {
    _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t certificate = NULL;
    _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
    int r;

    r = gnutls_x509_privkey_init(&key);
    if (r < 0)
        return r;

    r = gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_init(&certificate);
    if (r < 0)
        return r;

    r = fill(certificate, key, request);
    if (r < 0)
        return r;

    r = request->issuer ? sign_by(certificate, request->issuer) : sign(certificate, certificate, key);
    if (r < 0)
        return r;

    r = gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, ret_certificate);
    if (r < 0)
        return r;

    return gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN, ret_key);
}

int certificate_generate(const CertificateRequest *request, char **ret_certificate, char **ret_key, Error *error) {
    _cleanup_(datum_done) gnutls_datum_t certificate = {0}, key = {0};
    int r;

    r = generate(request, &certificate, &key);
    if (r < 0)
        return error_set(error, -EIO, "cannot make a TLS certificate: %s", gnutls_strerror(r));

    *ret_certificate = xstrndup((char *)certificate.data, certificate.size);
    *ret_key = xstrndup((char *)key.data, key.size);
    return 0;
}

static int sign_text(const char *key, const char *text, gnutls_datum_t *ret) {
    const gnutls_datum_t pem = datum_of(key), data = datum_of(text);
    _cleanup_(gnutls_privkey_deinitp) gnutls_privkey_t signer = NULL;
    int r;

    r = gnutls_privkey_init(&signer);
    if (r < 0)
        return r;

    r = gnutls_privkey_import_x509_raw(signer, &pem, GNUTLS_X509_FMT_PEM, NULL, 0);
    if (r < 0)
        return r;

    return gnutls_privkey_sign_data2(signer, GNUTLS_SIGN_ECDSA_SHA256, 0, &data, ret);
}

int certificate_sign(const char *key, const char *text, char **ret, Error *error) {
    _cleanup_(datum_done) gnutls_datum_t signature = {0};
    int r;

    r = sign_text(key, text, &signature);
    if (r < 0)
        return error_set(error, -EIO, "cannot sign with the TLS key: %s", gnutls_strerror(r));

    *ret = base64_encode(signature.data, signature.size);
    return 0;
}

bool certificate_has_signed(const char *certificate, const char *text, const char *signature) {
    const gnutls_datum_t pem = datum_of(certificate), data = datum_of(text);
    _cleanup_(gnutls_pubkey_deinitp) gnutls_pubkey_t key = NULL;
    _cleanup_buffer_ Buffer bytes = {0};

    return base64_decode(signature, &bytes) >= 0 && gnutls_pubkey_init(&key) == 0 &&
           gnutls_pubkey_import_x509_raw(key, &pem, GNUTLS_X509_FMT_PEM, 0) == 0 &&
           gnutls_pubkey_verify_data2(key, GNUTLS_SIGN_ECDSA_SHA256, 0, &data,
                                      &(gnutls_datum_t){.data = (unsigned char *)bytes.data, .size = bytes.size}) >= 0;
}

static int hash_key(const char *certificate, uint8_t ret[32]) {
    const gnutls_datum_t pem = datum_of(certificate);
    _cleanup_(gnutls_pubkey_deinitp) gnutls_pubkey_t key = NULL;
    int r;

    r = gnutls_pubkey_init(&key);
    if (r < 0)
        return r;

    r = gnutls_pubkey_import_x509_raw(key, &pem, GNUTLS_X509_FMT_PEM, 0);
    if (r < 0)
        return r;

    return gnutls_pubkey_get_key_id(key, GNUTLS_KEYID_USE_SHA256, ret, &(size_t){32});
}

int certificate_key_hash(const char *certificate, uint8_t ret[32], Error *error) {
    int r = hash_key(certificate, ret);

    if (r < 0)
        return error_set(error, -EBADMSG, "cannot read the TLS certificate: %s", gnutls_strerror(r));
    return 0;
}
