#include "lib/base/certificate.h"

#include <arpa/inet.h>
#include <gnutls/abstract.h>
#include <gnutls/x509.h>
#include <sodium.h>
#include <time.h>

#include "lib/base/base64.h"

#define DAY_SEC ((time_t)86400)

/* The year 2000. Were it now, one that a fast clock made would not work once that clock is right. */
#define VALID_SINCE_SEC ((time_t)946684800)

DEFINE_CLEANUP(gnutls_x509_crt_t, gnutls_x509_crt_deinit)
DEFINE_CLEANUP(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit)
DEFINE_CLEANUP(gnutls_privkey_t, gnutls_privkey_deinit)
DEFINE_CLEANUP(gnutls_pubkey_t, gnutls_pubkey_deinit)

static gnutls_datum_t datum_of(const char *text) {
    return (gnutls_datum_t){(unsigned char *)text, strlen(text)};
}

static void datum_done(gnutls_datum_t *datum) {
    gnutls_free(datum->data);
}

static int add_name(gnutls_x509_crt_t certificate, const char *name) {
    uint8_t address[sizeof(struct in6_addr)];
    unsigned size = inet_pton(AF_INET, name, address) == 1 ? 4 : inet_pton(AF_INET6, name, address) == 1 ? 16 : 0;

    if (size > 0)
        return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, address, size,
                                                    GNUTLS_FSAN_APPEND);
    return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, name, strlen(name),
                                                GNUTLS_FSAN_APPEND);
}

/* GnuTLS calls return 0 or a negative code, so the first failure ends each chain. */
static int describe_use(gnutls_x509_crt_t certificate, const Vector *names) {
    int r = gnutls_x509_crt_set_basic_constraints(certificate, !names, names ? -1 : 0);

    r = r
            ?: gnutls_x509_crt_set_key_usage(certificate,
                                             names ? GNUTLS_KEY_DIGITAL_SIGNATURE : GNUTLS_KEY_KEY_CERT_SIGN);
    if (!names)
        return r;

    VECTOR_FOREACH(const char, name, names)
        r = r ?: add_name(certificate, name);
    return r ?: gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, false);
}

static int fill(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key, const CertificateRequest *request) {
    uint8_t serial[16];
    int r;

    randombytes_buf(serial, sizeof(serial));
    serial[0] = (serial[0] & 0x7f) | 0x40;

    r = gnutls_x509_crt_set_version(certificate, 3) ?: gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial));
    r = r
            ?: gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, request->title,
                                             strlen(request->title));
    r = r ?: gnutls_x509_crt_set_key(certificate, key);
    r = r ?: gnutls_x509_crt_set_activation_time(certificate, VALID_SINCE_SEC);
    r = r ?: gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + request->days * DAY_SEC);
    return r ?: describe_use(certificate, request->names);
}

/* Strict verifiers want both keys named. */
static int sign(gnutls_x509_crt_t certificate, gnutls_x509_crt_t issuer, gnutls_x509_privkey_t issuer_key) {
    uint8_t own_id[20], issuer_id[20];
    size_t size = sizeof(own_id);
    int r;

    r = gnutls_x509_crt_get_key_id(certificate, 0, own_id, &size)
            ?: gnutls_x509_crt_get_key_id(issuer, 0, issuer_id, &size);
    r = r ?: gnutls_x509_crt_set_subject_key_id(certificate, own_id, size);
    r = r ?: gnutls_x509_crt_set_authority_key_id(certificate, issuer_id, size);
    return r ?: gnutls_x509_crt_sign2(certificate, issuer, issuer_key, GNUTLS_DIG_SHA256, 0);
}

static int sign_by(gnutls_x509_crt_t certificate, const char *issuer_text) {
    const gnutls_datum_t pem = datum_of(issuer_text);
    _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t issuer = NULL;
    _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
    int r;

    r = gnutls_x509_crt_init(&issuer) ?: gnutls_x509_crt_import(issuer, &pem, GNUTLS_X509_FMT_PEM);
    r = r ?: gnutls_x509_privkey_init(&key) ?: gnutls_x509_privkey_import2(key, &pem, GNUTLS_X509_FMT_PEM, NULL, 0);
    return r ?: sign(certificate, issuer, key);
}

int certificate_generate(const CertificateRequest *request, char **ret_certificate, char **ret_key, Error *error) {
    _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t certificate = NULL;
    _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
    _cleanup_(datum_done) gnutls_datum_t certificate_pem = {0}, key_pem = {0};
    int r;

    r = gnutls_x509_privkey_init(&key) ?: gnutls_x509_crt_init(&certificate);
    r = r ?: gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
    r = r ?: fill(certificate, key, request);
    r = r ?: request->issuer ? sign_by(certificate, request->issuer) : sign(certificate, certificate, key);
    r = r ?: gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &certificate_pem);
    r = r ?: gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN, &key_pem);
    if (r != 0)
        return error_set(error, -EIO, "cannot make a TLS certificate: %s", gnutls_strerror(r));

    *ret_certificate = xstrndup((char *)certificate_pem.data, certificate_pem.size);
    *ret_key = xstrndup((char *)key_pem.data, key_pem.size);
    return 0;
}

int certificate_sign(const char *key, const char *text, char **ret, Error *error) {
    const gnutls_datum_t pem = datum_of(key), data = datum_of(text);
    _cleanup_(gnutls_privkey_deinitp) gnutls_privkey_t signer = NULL;
    _cleanup_(datum_done) gnutls_datum_t signature = {0};
    int r;

    r = gnutls_privkey_init(&signer) ?: gnutls_privkey_import_x509_raw(signer, &pem, GNUTLS_X509_FMT_PEM, NULL, 0);
    r = r ?: gnutls_privkey_sign_data2(signer, GNUTLS_SIGN_ECDSA_SHA256, 0, &data, &signature);
    if (r != 0)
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
                                      &(gnutls_datum_t){(unsigned char *)bytes.data, bytes.size}) >= 0;
}

int certificate_key_hash(const char *certificate, uint8_t ret[32], Error *error) {
    const gnutls_datum_t pem = datum_of(certificate);
    _cleanup_(gnutls_pubkey_deinitp) gnutls_pubkey_t key = NULL;
    _cleanup_(datum_done) gnutls_datum_t der = {0};
    int r;

    r = gnutls_pubkey_init(&key) ?: gnutls_pubkey_import_x509_raw(key, &pem, GNUTLS_X509_FMT_PEM, 0);
    r = r ?: gnutls_pubkey_export2(key, GNUTLS_X509_FMT_DER, &der);
    if (r != 0)
        return error_set(error, -EBADMSG, "cannot read the TLS certificate: %s", gnutls_strerror(r));

    crypto_hash_sha256(ret, der.data, der.size);
    return 0;
}
