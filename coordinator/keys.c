#include "coordinator/keys.h"

#include <unistd.h>

#include "common/base64.h"
#include "common/certificate.h"
#include "common/file.h"
#include "common/text.h"
#include "coordinator/files.h"

#define KEY_FILE_SIZE_MAX (64 * KIB)

int keys_create(const Vector *names, Error *error) {
    _cleanup_free_ char *certificate = NULL, *tls_key = NULL, *link_key = NULL;
    _cleanup_strings_ Vector all_names = {0};
    LinkKey secret = link_key_generate();
    char host[HOST_NAME_MAX + 1] = "";
    int r;

    STRINGS_ADD(&all_names, "localhost", "127.0.0.1", "::1");
    if (gethostname(host, sizeof(host)) == 0 && !isempty(host))
        strings_add(&all_names, host);
    VECTOR_FOREACH(const char, name, names)
        strings_add(&all_names, name);

    link_key = base64_encode(&secret, sizeof(secret));
    r = certificate_generate(&(CertificateRequest){"Refit coordinator", &all_names, .days = 3650}, &certificate,
                             &tls_key, error);
    if (r >= 0)
        r = file_write_text(TLS_KEY_PATH, tls_key, 0600, error);
    if (r >= 0)
        r = file_write_text(CERTIFICATE_PATH, certificate, 0644, error);
    return r < 0 ? r : file_write_text(LINK_KEY_PATH, link_key, 0600, error);
}

int keys_load(Keys *keys, Error *error) {
    _cleanup_free_ char *link_key = NULL;
    int r;

    r = file_read_text(CERTIFICATE_PATH, KEY_FILE_SIZE_MAX, &keys->certificate, error);
    if (r >= 0)
        r = file_read_text(TLS_KEY_PATH, KEY_FILE_SIZE_MAX, &keys->tls_key, error);
    if (r >= 0)
        r = file_read_text(LINK_KEY_PATH, KEY_FILE_SIZE_MAX, &link_key, error);
    if (r < 0)
        return r;

    if (base64_decode_exact(text_strip(link_key), &keys->link_secret, sizeof(LinkKey)) < 0)
        return error_set(error, -EBADMSG, LINK_KEY_PATH " is damaged");

    crypto_kdf_derive_from_key(keys->session_key, sizeof(keys->session_key), 1, "sessions", keys->link_secret.bytes);
    return certificate_key_hash(keys->certificate, keys->pin.bytes, error);
}
