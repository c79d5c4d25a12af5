#include "lib/base/id.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"

Id id_random(void) {
    uint64_t number;
    Id id;

    arc4random_buf(&number, sizeof(number));
    snprintf(id.hex, sizeof(id.hex), "%016" PRIx64, number);
    return id;
}

bool id_is_valid(const char *text) {
    return text_is_hex(text, ID_LENGTH);
}

bool id_starts_with(const char *id, const char *digits) {
    return strlen(digits) >= 6 && strncasecmp(id, digits, strlen(digits)) == 0;
}
