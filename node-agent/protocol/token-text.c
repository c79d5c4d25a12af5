/* task_tokens_overwrite(), which refit-init links without the cryptography. */

#include "lib/base/text.h"
#include "node-agent/protocol/task-token.h"

#define MAC_DIGITS (2 * sizeof(((TaskToken *)NULL)->mac))
#define EXPIRY_DIGITS 8

static size_t count_among(const char *text, const char *end, const char *characters) {
    size_t count = 0;

    while (text + count < end && text[count] != '\0' && strchr(characters, text[count]))
        count++;
    return count;
}

/* 0 unless a token starts here. */
static size_t measure_token(const char *start, const char *end) {
    static const struct {
        const char *characters;
        size_t least, most;
    } parts[] = {
        {.characters = "0123456789abcdef", .least = ID_LENGTH, .most = ID_LENGTH},
        {.characters = "0123456789abcdefghijklmnopqrstuvwxyz_", .least = 1, .most = ID_LENGTH},
        {.characters = "0123456789abcdef", .least = EXPIRY_DIGITS, .most = EXPIRY_DIGITS},
        {.characters = "0123456789abcdef", .least = MAC_DIGITS, .most = MAC_DIGITS},
    };
    const char *next = start + strlen(TASK_TOKEN_PREFIX) - 1;

    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts)) {
        size_t length = next < end && *next == '-' ? MIN(count_among(next + 1, end, part->characters), part->most) : 0;

        if (length < part->least)
            return 0;
        next += 1 + length;
    }
    return (size_t)(next - start);
}

void task_tokens_overwrite(char *data, size_t size) {
    const char *end = data + size;

    for (char *found = data;
         (found = memmem(found, (size_t)(end - found), TASK_TOKEN_PREFIX, strlen(TASK_TOKEN_PREFIX))); found++)
        memset(found, 'x', measure_token(found, end));
}
