#include "lib/secret/secret.h"

#include <ctype.h>

#include "lib/base/text.h"
#include "lib/policy/rule.h"

const Price *terms_find_price(const Terms *terms, const char *model) {
    const Price *best = NULL;

    ARRAY_FOREACH(price, terms->prices, terms->price_count) {
        size_t length = strlen(price->model);

        if (streq(price->model, model))
            return price;
        if (endswith(price->model, "*") && strncmp(price->model, model, length - 1) == 0 &&
            (!best || length > strlen(best->model)))
            best = price;
    }
    return best;
}

/* In place. False if it gives a byte that some server cuts at, or reads as another character. */
static bool decode_percents(char *path) {
    char *to = path;

    for (const char *from = path; *from; from++) {
        unsigned char byte = (unsigned char)*from;

        if (byte == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            byte = (unsigned char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
        if (iscntrl(byte) || byte == 0xc0 || byte == 0xc1 || (byte == '%' && tolower((unsigned char)from[1]) == 'u'))
            return false;
        *to++ = (char)byte;
    }
    *to = '\0';
    return true;
}

/* Servers differ in how often they decode, and in what ends a segment, so this assumes the worst of each. */
static bool may_climb(char *path) {
    size_t length = SIZE_MAX;

    for (int round = 0; strlen(path) != length; round++) {
        length = strlen(path);
        if (round > DECODINGS_MAX || !decode_percents(path))
            return true;
    }

    for (char *segment; (segment = strsep(&path, "/\\;?#"));)
        if (strstr(segment, "..") && consists_of(segment, ". +"))
            return true;
    return false;
}

/* npm asks for a package of a scope as "/@scope%2fname". */
static bool ends_segment(const char *prefix, const char *rest) {
    if (endswith(prefix, "/") || rest[0] == '\0' || rest[0] == '/')
        return true;
    return basename(prefix)[0] == '@' && strncasecmp(rest, "%2f", strlen("%2f")) == 0;
}

bool terms_allow_target(const Terms *terms, const char *target) {
    _cleanup_free_ char *path = NULL;

    if (terms->paths.count == 0)
        return true;

    path = xstrndup(target, strcspn(target, "?"));
    VECTOR_FOREACH(const char, prefix, &terms->paths) {
        const char *rest = startswith(path, prefix);

        if (rest && ends_segment(prefix, rest))
            return !may_climb(path);
    }
    return false;
}

int secret_check_value(const char *value, Error *error) {
    if (strlen(value) < SECRET_VALUE_MIN || strlen(value) > SECRET_VALUE_MAX)
        return error_set(error, -EINVAL, "a secret's value must have from %d to %d characters", SECRET_VALUE_MIN,
                         SECRET_VALUE_MAX);

    for (const char *c = value; *c; c++)
        if (*c <= ' ' || *c > '~')
            return error_set(error, -EINVAL,
                             "a secret's value must be one word of printable ASCII, and character %zu is not",
                             (size_t)(c - value) + 1);
    return 0;
}

void terms_done(Terms *terms) {
    ARRAY_FOREACH(price, terms->prices, terms->price_count)
        free(price->model);
    free(terms->prices);
    free(terms->variable);
    free(terms->header);
    strings_done(&terms->hosts);
    strings_done(&terms->methods);
    strings_done(&terms->paths);
    strings_done(&terms->free_fields);
    *terms = (Terms){0};
}
