#include "cli/amounts.h"

#include "lib/base/text.h"
#include "lib/secret/cost.h"

static json_t *read_amount(const char *key, const char *text) {
    uint64_t number;

    if (streq(text, "none"))
        return json_null();
    if (parse_uint(text, &number) == 0 || (streq(key, cost_names[COST_BYTES]) && parse_size(text, &number) == 0))
        return json_count(number);
    if (parse_quantity(text + (text[0] == '$'), (const Unit[]){{"", BILLION}, {0}}, &number) == 0)
        return json_billionths(number);
    return NULL;
}

/* Takes any keys: the coordinator refuses those that it does not know. */
static json_t *read_amounts(char *text) {
    _cleanup_json_ json_t *amounts = json_object();

    for (char *item; (item = strsep(&text, ","));) {
        char *key = text_to_lower(text_strip(strsep(&item, "=")));

        if (!item || json_object_get(amounts, key) ||
            json_object_set_new(amounts, key, read_amount(key, text_strip(item))) < 0)
            return NULL;
    }
    return TAKE_PTR(amounts);
}

json_t *amounts_read_budget(const char *text) {
    _cleanup_free_ char *copy = xstrdup(text);

    return streq(text, "none") ? cost_describe(&NO_BUDGET) : read_amounts(copy);
}

json_t *amounts_read_prices(const Vector *texts) {
    _cleanup_json_ json_t *prices = json_object();

    VECTOR_FOREACH(const char, text, texts) {
        _cleanup_free_ char *copy = xstrdup(text);
        char *rest = copy, *model = text_strip(strsep(&rest, ","));

        if (!rest || strchr(model, '=') || json_object_get(prices, model) ||
            json_object_set_new(prices, model, read_amounts(rest)) < 0)
            return NULL;
    }
    return TAKE_PTR(prices);
}

/* With no exponent, so that it can be given back as an option. */
static char *format_decimal(const char *key, double number) {
    char *text = xasprintf("%s=%.9f", key, number), *end = text + strlen(text);

    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return text;
}

char *amounts_format(json_t *amounts) {
    _cleanup_strings_ Vector parts = {0};
    const char *key;
    json_t *value;

    json_object_foreach(amounts, key, value)
        if (json_is_number(value) && streq(key, cost_names[COST_BYTES]))
            vector_push(&parts, xasprintf("%s=%s", key, FORMAT_SIZE((uint64_t)json_integer_value(value))));
        else if (json_is_number(value))
            vector_push(&parts, format_decimal(key, json_number_value(value)));
    if (json_is_true(json_at(amounts, "estimated")))
        strings_add(&parts, "the money is an estimate");
    return strings_join(&parts, ", ");
}
