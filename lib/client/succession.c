#include "lib/client/succession.h"

#include "lib/base/base64.h"
#include "lib/base/certificate.h"

#define CLAIM "refit succession v1 %s"

int succession_extend(json_t *chain, const char *certificate, const char *key, const Pin *next, Error *error) {
    _cleanup_free_ char *pin = base64_encode(next, sizeof(Pin)), *claim = xasprintf(CLAIM, pin), *signature = NULL;
    int r = certificate_sign(key, claim, &signature, error);

    if (r < 0)
        return r;

    json_array_append_new(chain,
                          json_build("{ss ss ss}", "certificate", certificate, "next", pin, "signature", signature));
    return 0;
}

bool succession_follow(const json_t *chain, Pin *pin) {
    bool has_moved = false;

    JSON_FOREACH(link, chain) {
        _cleanup_free_ char *claim = xasprintf(CLAIM, json_text_at(link, "next"));
        const char *certificate = json_text_at(link, "certificate");
        Pin signer, next;

        if (certificate_key_hash(certificate, signer.bytes, NULL) >= 0 && memcmp(&signer, pin, sizeof(Pin)) == 0 &&
            certificate_has_signed(certificate, claim, json_text_at(link, "signature")) &&
            base64_decode_exact(json_text_at(link, "next"), &next, sizeof(Pin)) >= 0) {
            *pin = next;
            has_moved = true;
        }
    }
    return has_moved;
}
