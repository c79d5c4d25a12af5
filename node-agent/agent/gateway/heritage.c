#include "node-agent/agent/gateway/heritage.h"

#include "lib/base/certificate.h"
#include "lib/base/text.h"

#define CERTIFICATE_DAYS 800

static bool covers(const Heritage *heritage, const char *name) {
    for (size_t i = 0; heritage && i < heritage->n_certificates; i++)
        ARRAY_FOREACH(covered, heritage->certificates[i]->names, heritage->certificates[i]->n_names)
            if (streq(*covered, name))
                return true;
    return false;
}

static Vector list_uncovered_hosts(const StoredAccount *account) {
    Vector names = {0};

    VECTOR_FOREACH(const char, origin, &account->origins) {
        _cleanup_free_ char *name = xstrndup(origin, strcspn(origin, ":"));

        if (!covers(account->heritage, name) && !strings_contain(&names, name))
            strings_add(&names, name);
    }
    return names;
}

int heritage_bequeath(const StoredAccount *account, const char *seed, const char *authority, const char *certificate,
                      Heritage **ret, Error *error) {
    _cleanup_strings_ Vector names = list_uncovered_hosts(account);
    const CertificateRequest request = {
        .title = "Refit broker", .names = &names, .days = CERTIFICATE_DAYS, .issuer = authority};
    _cleanup_(text_wipep) char *issued = NULL, *issued_key = NULL;
    TokenKey key = stored_account_token_key(account, seed);
    CarriedCertificate carried = CARRIED_CERTIFICATE__INIT;
    _cleanup_vector_ Vector certificates = {0};
    Heritage heritage = HERITAGE__INIT;
    int r;

    if (isempty(account->boot.hex))
        return 0;

    for (size_t i = 0; account->heritage && i < account->heritage->n_certificates; i++)
        vector_push(&certificates, account->heritage->certificates[i]);
    if (names.count > 0 && certificates.count < CARRIED_CERTIFICATES_MAX) {
        r = certificate_generate(&request, &issued, &issued_key, error);
        if (r < 0)
            return r;

        MESSAGE_SET_LIST(&carried, names, &names);
        carried.certificate = issued;
        carried.key = issued_key;
        carried.authority = (char *)certificate;
        vector_push(&certificates, &carried);
    }

    MESSAGE_SET_LIST(&heritage, certificates, &certificates);
    heritage.token_key = (ProtobufCBinaryData){.len = sizeof(key), .data = (uint8_t *)&key};
    *ret = message_clone(&heritage);
    return 0;
}

/* A field that is empty points at the library's own text. */
static void set_digest(char **field, const char *text) {
    if (*field != protobuf_c_empty_string)
        free(*field);
    *field = xstrdup(digest_of(text, strlen(text)).hex);
}

void heritage_adopt(Heritage *heritage, const char *seed, const char *certificate, usec_t sender_clock) {
    TokenKey key;

    set_digest(&heritage->seed_digest, seed);
    set_digest(&heritage->authority_digest, certificate);
    if (heritage->token_key.len != sizeof(key))
        return;

    memcpy(&key, heritage->token_key.data, sizeof(key));
    key.time_offset += (uint32_t)(sender_clock / USEC_PER_SEC - now_monotonic() / USEC_PER_SEC);
    memcpy(heritage->token_key.data, &key, sizeof(key));
}

void heritage_review(Heritage *heritage, const char *seed, const char *certificate) {
    if (!heritage)
        return;

    if (!streq(heritage->seed_digest, digest_of(seed, strlen(seed)).hex))
        heritage->token_key.len = 0;
    while (heritage->n_certificates > 0 &&
           !streq(heritage->authority_digest, digest_of(certificate, strlen(certificate)).hex))
        message_free(heritage->certificates[--heritage->n_certificates]);
}

char *heritage_list_authorities(const Heritage *heritage, const char *certificate) {
    _cleanup_vector_ Vector all = {0};

    vector_push(&all, certificate);
    for (size_t i = 0; heritage && i < heritage->n_certificates; i++)
        if (!strings_contain(&all, heritage->certificates[i]->authority))
            vector_push(&all, heritage->certificates[i]->authority);
    return strings_join(&all, "");
}
