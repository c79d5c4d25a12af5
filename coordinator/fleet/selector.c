#include "coordinator/fleet/selector.h"

#include "lib/base/schema.h"
#include "lib/base/text.h"

typedef struct Term {
    const char *key;
    const char *value; /* NULL for any */
    bool is_negated;
} Term;

/* Splits it in place. */
static Term read_term(char *text) {
    char *sign = strchr(text, '=');
    Term term = {0};

    if (sign) {
        term.is_negated = sign > text && sign[-1] == '!';
        term.value = text_strip(sign + 1 + (sign[1] == '='));
        *(sign - term.is_negated) = '\0';
    }

    text = text_strip(text);
    term.is_negated |= !sign && text[0] == '!';
    term.key = text + (!sign && text[0] == '!');
    return term;
}

int selector_check(const char *selector, Error *error) {
    _cleanup_free_ char *copy = xstrdup(selector);
    bool is_valid = strlen(selector) <= SELECTOR_LENGTH_MAX;

    for (char *cursor = copy, *text; (text = strsep(&cursor, ","));)
        is_valid &= name_is_valid(read_term(text).key);

    return is_valid ? 0
                    : error_set(error, -EINVAL,
                                "a selector is KEY=VALUE, KEY!=VALUE, KEY or !KEY, or several with commas "
                                "between, in up to %d bytes",
                                SELECTOR_LENGTH_MAX);
}

bool selector_matches(const char *selector, const char *labels) {
    _cleanup_json_ json_t *object = json_loads(labels, 0, NULL);
    _cleanup_free_ char *copy = xstrdup(selector);

    for (char *cursor = copy, *text; (text = strsep(&cursor, ","));) {
        Term term = read_term(text);
        const char *value = json_string_value(json_object_get(object, term.key));

        if ((value && (!term.value || streq(value, term.value))) == term.is_negated)
            return false;
    }
    return true;
}

json_t *selector_pairs(const char *selector) {
    _cleanup_free_ char *copy = xstrdup(selector);
    json_t *pairs = json_object();

    for (char *cursor = copy, *text; (text = strsep(&cursor, ","));) {
        Term term = read_term(text);

        if (term.value && !term.is_negated)
            json_object_set_new(pairs, term.key, json_string(term.value));
    }
    return pairs;
}

Vector selector_keys(const char *selector) {
    _cleanup_free_ char *copy = xstrdup(selector);
    Vector keys = {0};

    for (char *cursor = copy, *text; (text = strsep(&cursor, ","));)
        strings_add(&keys, read_term(text).key);
    return keys;
}
