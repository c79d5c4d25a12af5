#include "lib/client/token.h"

#include <sodium.h>

#include "lib/base/text.h"

#define PREFIX "refit_"
#define VARIANT sodium_base64_VARIANT_URLSAFE_NO_PADDING
#define PART_SIZE sodium_base64_ENCODED_LEN(PIN_BYTES, VARIANT)

char *token_generate(const Pin *pin) {
    char secret_text[PART_SIZE], pin_text[PART_SIZE];
    uint8_t secret[PIN_BYTES];

    randombytes_buf(secret, sizeof(secret));
    sodium_bin2base64(secret_text, sizeof(secret_text), secret, sizeof(secret), VARIANT);
    sodium_bin2base64(pin_text, sizeof(pin_text), pin->bytes, PIN_BYTES, VARIANT);
    return xasprintf(PREFIX "%s.%s", secret_text, pin_text);
}

void token_set_pin(char *token, const Pin *pin) {
    sodium_bin2base64(strchr(token, '.') + 1, PART_SIZE, pin->bytes, PIN_BYTES, VARIANT);
}

/* Returns what follows the part, or NULL. */
static const char *take_part(const char *text, uint8_t part[PIN_BYTES]) {
    const char *end;
    size_t size;

    if (!text || sodium_base642bin(part, PIN_BYTES, text, strlen(text), NULL, &size, &end, VARIANT) < 0)
        return NULL;
    return size == PIN_BYTES ? end : NULL;
}

int token_parse(const char *token, Digest *ret_secret_hash, Pin *ret_pin) {
    uint8_t secret[PIN_BYTES];
    const char *rest = take_part(startswith(token, PREFIX), secret);
    Pin pin;

    rest = take_part(rest ? startswith(rest, ".") : NULL, pin.bytes);
    if (!rest || *rest != '\0')
        return -EINVAL;

    if (ret_secret_hash)
        *ret_secret_hash = digest_of(secret, sizeof(secret));
    if (ret_pin)
        *ret_pin = pin;
    return 0;
}
