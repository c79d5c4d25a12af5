#include "coordinator/access/keys.h"

#include <unistd.h>

#include "coordinator/model/paths.h"
#include "lib/base/base64.h"
#include "lib/base/certificate.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/client/succession.h"

#define CERTIFICATE_DAYS 3650

static int make_certificate(const Keys *keys, char **ret_certificate, char **ret_key, Error *error) {
    _cleanup_strings_ Vector names = {0};
    char host[HOST_NAME_MAX + 1] = "";

    STRINGS_ADD(&names, "localhost", "127.0.0.1", "::1");
    if (gethostname(host, sizeof(host)) == 0 && !isempty(host))
        strings_add(&names, host);
    VECTOR_FOREACH(const char, name, keys->tls_names)
        strings_add(&names, name);

    return certificate_generate(
        &(CertificateRequest){.title = "Refit coordinator", .names = &names, .days = CERTIFICATE_DAYS}, ret_certificate,
        ret_key, error);
}

int keys_replace_certificate(Keys *keys, Error *error) {
    StoredKeys *stored = keys->fleet->keys;
    _cleanup_json_ json_t *chain = isempty(stored->succession) ? json_array() : json_loads(stored->succession, 0, NULL);
    _cleanup_free_ char *certificate = NULL;
    _cleanup_(text_wipep) char *key = NULL;
    Pin pin;
    int r;

    r = make_certificate(keys, &certificate, &key, error);
    if (r < 0)
        return r;

    r = certificate_key_hash(certificate, pin.bytes, error);
    if (r < 0)
        return r;

    if (!isempty(stored->certificate)) {
        r = succession_extend(chain, stored->certificate, stored->tls_key, &pin, error);
        if (r < 0)
            return r;
    }

    keys->pin = pin;
    string_replace(&stored->certificate, certificate);
    string_replace(&stored->tls_key, key);
    free(TAKE_VALUE(stored->succession, json_format(chain, false)));
    fleet_save(keys->fleet, RECORD_KEYS, stored);
    return 0;
}

static int derive(Keys *keys, Error *error) {
    const StoredKeys *stored = keys->fleet->keys;

    if (base64_decode_exact(stored->link_key, &keys->link_secret, sizeof(LinkKey)) < 0)
        return error_set(error, -EBADMSG, "the link's key in the database is damaged");

    crypto_kdf_derive_from_key(keys->session_key, sizeof(keys->session_key), 1, "sessions", keys->link_secret.bytes);
    keys->tickets = ticket_keys_derive(&keys->link_secret);
    return certificate_key_hash(stored->certificate, keys->pin.bytes, error);
}

int keys_replace_link_key(Keys *keys, Error *error) {
    LinkKey secret = link_key_generate();

    free(TAKE_VALUE(keys->fleet->keys->link_key, base64_encode(&secret, sizeof(secret))));
    fleet_save(keys->fleet, RECORD_KEYS, keys->fleet->keys);
    return derive(keys, error);
}

int keys_load(Keys *keys, Error *error) {
    int r;

    if (keys->fleet->keys)
        return derive(keys, error);

    keys->fleet->keys = record_new(RECORD_KEYS);
    r = keys_replace_certificate(keys, error);
    if (r < 0)
        return r;

    return keys_replace_link_key(keys, error);
}

int keys_export_certificate(const Keys *keys, Error *error) {
    return file_write_text(CERTIFICATE_PATH, keys->fleet->keys->certificate, 0644, error);
}
