/* A secret's terms to and from their document. */
#include <ctype.h>

#include "lib/base/text.h"
#include "lib/policy/rule.h"
#include "lib/secret/secret.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS_AND_DIGITS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789"
#define MODEL_LENGTH_MAX 128

#define PRICE_FIELD(key, kind, is_required) \
    { key, FIELD_BILLIONTHS, offsetof(Price, per_million[kind]), is_required, .max = 1000000 * BILLION }

static const Field price_fields[] = {
    PRICE_FIELD("input", TOKENS_INPUT, true),
    PRICE_FIELD("output", TOKENS_OUTPUT, true),
    PRICE_FIELD("cache_write", TOKENS_CACHE_WRITE, false),
    PRICE_FIELD("cache_read", TOKENS_CACHE_READ, false),
    {"context", FIELD_COUNT, offsetof(Price, context_tokens), .min = 1, .max = BILLION},
    {"max_output", FIELD_COUNT, offsetof(Price, output_tokens), .min = 1, .max = BILLION},
    {"long_context", FIELD_COUNT, offsetof(Price, long_context_tokens), .min = 1, .max = BILLION},
    {"long_input", FIELD_BILLIONTHS, offsetof(Price, long_input), .max = 1000000 * BILLION},
    {"long_output", FIELD_BILLIONTHS, offsetof(Price, long_output), .max = 1000000 * BILLION},
    {"web_search", FIELD_BILLIONTHS, offsetof(Price, web_search), .max = 1000000 * BILLION},
    {"tokens_per_second", FIELD_COUNT, offsetof(Price, tokens_per_second), .min = 1, .max = BILLION},
    {0},
};

typedef struct Settings {
    Terms terms;
    const char *variable, *header;
    Vector hosts, methods, paths, free_fields;
    json_t *prices;
} Settings;

static const Field fields[] = {
    {"variable", FIELD_TEXT, offsetof(Settings, variable), .required = true, .max = NAME_LENGTH_MAX},
    {"hosts", FIELD_LIST, offsetof(Settings, hosts), .required = true, .max = 1024},
    {"methods", FIELD_LIST, offsetof(Settings, methods), .max = 32},
    {"paths", FIELD_LIST, offsetof(Settings, paths), .max = 1024},
    {"header", FIELD_NAME, offsetof(Settings, header)},
    {"token_seconds", FIELD_SECONDS, offsetof(Settings, terms.token_usec), .max = TOKEN_USEC_MAX},
    {"free", FIELD_BOOL, offsetof(Settings, terms.is_free)},
    {"free_fields", FIELD_LIST, offsetof(Settings, free_fields), .max = NAME_LENGTH_MAX},
    {"prices", FIELD_OBJECT, offsetof(Settings, prices)},
    {0},
};

static void settings_done(Settings *settings) {
    terms_done(&settings->terms);
    vector_done(&settings->hosts);
    vector_done(&settings->methods);
    vector_done(&settings->paths);
    vector_done(&settings->free_fields);
}

static int read_hosts(const Document *document, Settings *settings, Error *error) {
    if (settings->hosts.count > SECRET_HOSTS_MAX)
        return document_error(document, "hosts", error, "has more than the limit of %d", SECRET_HOSTS_MAX);

    VECTOR_FOREACH(const char, text, &settings->hosts) {
        _cleanup_(rule_done) Rule rule = {0};

        if (rule_parse(text, "allow", &rule, error) < 0)
            return document_item_error(document, "hosts", text_index, error, "\"%.200s\" %s", text, error->message);
        if (!rule.name || rule.is_wildcard || rule.first_port != rule.last_port || rule.first_port == 80)
            return document_item_error(document, "hosts", text_index, error,
                                       "\"%.200s\" must be one exact name, with at most one port, which speaks TLS",
                                       text);
        vector_push(&settings->terms.hosts, xasprintf("%s:%u", rule.name, rule.first_port > 0 ? rule.first_port : 443));
    }
    return 0;
}

static int read_bounds(const Document *document, Settings *settings, Error *error) {
    Terms *terms = &settings->terms;

    VECTOR_FOREACH(const char, text, &settings->methods) {
        char *method = text_to_upper(xstrdup(text));

        vector_push(&terms->methods, method);
        if (isempty(method) || !consists_of(method, CAPITALS "-"))
            return document_item_error(document, "methods", text_index, error, "\"%s\" is not one method", text);
    }

    VECTOR_FOREACH(const char, path, &settings->paths) {
        strings_add(&terms->paths, path);
        if (path[0] != '/' || !consists_of(path, LETTERS_AND_DIGITS "/-._~%:@+,=") || !terms_allow_target(terms, path))
            return document_item_error(
                document, "paths", path_index, error,
                "\"%.200s\" must be the start of a path, such as /v1/, with no \"*\", \"?\" or \"..\"", path);
    }
    return 0;
}

/* A figure that is left out defaults to the highest that providers have, so that a budget errs on the safe side. */
static int read_price(const char *model, json_t *object, Terms *terms, Error *error) {
    _cleanup_free_ char *name = xasprintf("the price of \"%.128s\"", model);
    Price price = {
        .per_million = {0, 0, PRICE_UNSET, PRICE_UNSET},
        .context_tokens = 1050000,
        .output_tokens = 128000,
        .long_input = PRICE_UNSET,
        .long_output = PRICE_UNSET,
        .web_search = PRICE_UNSET,
    };
    uint64_t *per_million = price.per_million;
    int r;

    if (strlen(model) > MODEL_LENGTH_MAX)
        return error_set(error, -EINVAL, "a model's name is longer than the limit of %d bytes", MODEL_LENGTH_MAX);
    if (isempty(model) || strcspn(model, "* ") + 1 < strlen(model))
        return error_set(error, -EINVAL, "%s must be for one model, or for the start of a name and then \"*\"", name);

    r = schema_read(&(Document){.name = name, .root = object}, price_fields, &price, error);
    if (r < 0)
        return r;

    if (per_million[TOKENS_CACHE_WRITE] == PRICE_UNSET)
        per_million[TOKENS_CACHE_WRITE] = 2 * per_million[TOKENS_INPUT];
    if (per_million[TOKENS_CACHE_READ] == PRICE_UNSET)
        per_million[TOKENS_CACHE_READ] = per_million[TOKENS_INPUT];

    price.model = xstrdup(model);
    *ARRAY_APPEND(terms->prices, terms->price_count) = price;
    return 0;
}

bool variable_is_valid(const char *name) {
    return !isempty(name) && strlen(name) <= NAME_LENGTH_MAX && consists_of(name, LETTERS_AND_DIGITS "_") &&
           !isdigit((unsigned char)name[0]);
}

int terms_read(const Document *document, Terms *ret, Error *error) {
    _cleanup_(settings_done) Settings settings = {.header = ""};
    _cleanup_json_ json_t *normal = NULL;
    Terms *terms = &settings.terms;
    const char *model;
    json_t *price;
    int r;

    r = schema_read(document, fields, &settings, error);
    if (r < 0)
        return r;

    r = read_hosts(document, &settings, error);
    if (r < 0)
        return r;

    r = read_bounds(document, &settings, error);
    if (r < 0)
        return r;

    json_object_foreach(settings.prices, model, price) {
        r = read_price(model, price, terms, error);
        if (r < 0)
            return r;
    }

    if (!variable_is_valid(settings.variable))
        return document_error(document, "variable", error, "must be the name of an environment variable");
    if (terms->token_usec > 0 && terms->token_usec < TOKEN_USEC_MIN)
        return document_error(document, "token_seconds", error, "must be at least %s, or 0 for as long as a task lives",
                              FORMAT_DURATION(TOKEN_USEC_MIN));
    if (terms->is_free && terms->price_count > 0)
        return document_error(document, "free", error, "cannot go with prices");

    VECTOR_FOREACH(const char, field, &settings.free_fields)
        strings_add(&terms->free_fields, field);
    terms->variable = xstrdup(settings.variable);
    terms->header = text_to_lower(xstrdup(settings.header));
    normal = terms_describe(terms);
    if (json_dumpb(normal, NULL, 0, JSON_COMPACT) > TERMS_SIZE_MAX)
        return error_set(error, -EINVAL, "%s comes to more than the limit of %s", document->name,
                         FORMAT_SIZE(TERMS_SIZE_MAX));

    *ret = TAKE_STRUCT(settings.terms);
    return 0;
}

int terms_parse(const char *text, Terms *ret, Error *error) {
    _cleanup_(document_done) Document document = {.name = "the secret"};
    int r;

    r = json_parse(document.name, text, strlen(text), &document.root, error);
    if (r < 0)
        return r;

    return terms_read(&document, ret, error);
}

static json_t *describe_price(const Price *price) {
    json_t *object =
        JSON_OBJECT({"context", json_count(price->context_tokens)}, {"max_output", json_count(price->output_tokens)});

    for (TokenKind kind = 0; kind < TOKEN_KIND_COUNT; kind++)
        json_object_set_new(object, price_fields[kind].key, json_billionths(price->per_million[kind]));

    if (price->long_context_tokens > 0)
        json_object_set_new(object, "long_context", json_count(price->long_context_tokens));
    if (price->long_input != PRICE_UNSET)
        json_object_set_new(object, "long_input", json_billionths(price->long_input));
    if (price->long_output != PRICE_UNSET)
        json_object_set_new(object, "long_output", json_billionths(price->long_output));
    if (price->web_search != PRICE_UNSET)
        json_object_set_new(object, "web_search", json_billionths(price->web_search));
    if (price->tokens_per_second > 0)
        json_object_set_new(object, "tokens_per_second", json_count(price->tokens_per_second));
    return object;
}

/* A broker refuses terms with a key that it does not know. So the newer keys are left out unless they were given, and
 * nodes that have not been upgraded yet go on working. */
json_t *terms_describe(const Terms *terms) {
    json_t *prices = json_object(), *description;

    ARRAY_FOREACH(price, terms->prices, terms->price_count)
        json_object_set_new(prices, price->model, describe_price(price));

    description = JSON_OBJECT({"variable", json_text(terms->variable)}, {"hosts", json_texts(&terms->hosts)},
                              {"methods", json_texts(&terms->methods)}, {"paths", json_texts(&terms->paths)},
                              {"header", json_text(terms->header)},
                              {"token_seconds", terms->token_usec > 0 ? json_seconds(terms->token_usec) : json_null()},
                              {"free", json_boolean(terms->is_free)}, {"prices", prices});
    if (terms->free_fields.count > 0)
        json_object_set_new(description, "free_fields", json_texts(&terms->free_fields));
    return description;
}
