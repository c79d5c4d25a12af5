#include "lib/client/e2b-key.h"

#include <sodium.h>

#include "lib/base/text.h"
#include "lib/client/token.h"

#define PREFIX "e2b_"

char *e2b_key_make(const char *token, json_t *settings) {
    _cleanup_json_ json_t *key =
        JSON_OBJECT({E2B_KEY_TOKEN, json_text(token)}, {E2B_KEY_SETTINGS, json_incref(settings)});
    _cleanup_(text_wipep) char *text = json_format(key, false), *digits = xcalloc(2 * strlen(text) + 1, 1);

    sodium_bin2hex(digits, 2 * strlen(text) + 1, (const uint8_t *)text, strlen(text));
    return xasprintf(PREFIX "%s", digits);
}

json_t *e2b_key_read(const char *key) {
    const char *digits = startswith(key, PREFIX);
    _cleanup_json_ json_t *read = NULL;
    char text[E2B_KEY_LENGTH_MAX / 2];
    size_t size;

    if (!digits || sodium_hex2bin((uint8_t *)text, sizeof(text), digits, strlen(digits), NULL, &size, NULL) < 0)
        return NULL;

    read = json_loadb(text, size, 0, NULL);
    if (token_parse(json_text_at(read, E2B_KEY_TOKEN), NULL, NULL) < 0 ||
        !json_is_object(json_at(read, E2B_KEY_SETTINGS)))
        return NULL;
    return TAKE_PTR(read);
}
