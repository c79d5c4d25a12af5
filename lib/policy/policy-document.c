/* A policy to and from its document. */
#include "lib/base/text.h"
#include "lib/policy/policy.h"

#define CONNECTIONS_MAX 65536
#define BITS_PER_SECOND_MIN 8000
#define RATE_MAX 10000000

typedef struct Settings {
    Policy policy;
    const char *name, *bandwidth;
    int mode;
    Vector allow, deny;
} Settings;

static const char *const mode_names[] = {"enforce", "audit", NULL};

static const Field fields[] = {
    {"name", FIELD_NAME, offsetof(Settings, name)},
    {"mode", FIELD_CHOICE, offsetof(Settings, mode), .choices = mode_names},
    {"allow", FIELD_LIST, offsetof(Settings, allow), .max = 1024},
    {"deny", FIELD_LIST, offsetof(Settings, deny), .max = 1024},
    {"bandwidth", FIELD_TEXT, offsetof(Settings, bandwidth), .max = 32},
    {"connections", FIELD_COUNT, offsetof(Settings, policy.connections), .min = 1, .max = CONNECTIONS_MAX},
    {"connections_per_second", FIELD_COUNT, offsetof(Settings, policy.connections_per_second), .min = 1,
     .max = RATE_MAX},
    {"queries_per_second", FIELD_COUNT, offsetof(Settings, policy.queries_per_second), .min = 1, .max = RATE_MAX},
    {0},
};

static void settings_done(Settings *settings) {
    policy_done(&settings->policy);
    vector_done(&settings->allow);
    vector_done(&settings->deny);
}

static int read_rules(const Document *document, const char *key, const Vector *texts, Rules *rules, Error *error) {
    VECTOR_FOREACH(const char, text, texts) {
        Rule rule;

        if (rule_parse(text, key, &rule, error) < 0)
            return document_item_error(document, key, text_index, error, "\"%.200s\" %s", text, error->message);
        *ARRAY_APPEND(rules->items, rules->count) = rule;
    }
    return 0;
}

/* Letter case is ignored, except where it is all that tells bytes from bits. "mb/s" is written for both. */
static int parse_bandwidth(const char *text, uint64_t *ret) {
    static const Unit prefixes[] = {
        {"", 1}, {"k", 1000}, {"m", 1000000}, {"g", 1000000000}, {"ki", KIB}, {"mi", MIB}, {"gi", GIB}, {0},
    };
    static const char *const bit_units[] = {"bit", "bits", "bit/s", "bits/s", "bps", "b/s", NULL};
    static const char *const byte_units[] = {"byte/s", "bytes/s", NULL};
    size_t length = strcspn(text, "bB");
    _cleanup_free_ char *amount = xstrndup(text, length), *unit = text_to_lower(xstrdup(text + length));
    bool is_bytes = name_lookup(byte_units, unit) >= 0 || streq(text + length, "Bps") ||
                    (text[length] == 'B' && streq(unit, "b/s"));

    if ((!is_bytes && name_lookup(bit_units, unit) < 0) || parse_quantity(amount, prefixes, ret) < 0 ||
        *ret > 1ULL << 50 || (streq(text + length, "b/s") && length > 0 && strchr("mg", text[length - 1])))
        return -EINVAL;

    *ret *= is_bytes ? 8 : 1;
    return *ret >= BITS_PER_SECOND_MIN ? 0 : -EINVAL;
}

/* "- host: 22" is a mapping to YAML. */
static int check_items_are_text(const Document *document, const char *key, Error *error) {
    JSON_FOREACH(item, json_object_get(document->root, key))
        if (!json_is_string(item))
            return document_item_error(document, key, item_index, error,
                                       "this is not a rule; write HOST or HOST:PORT, with no space after the colon");
    return 0;
}

int policy_read(const Document *document, Policy *ret, Error *error) {
    _cleanup_(settings_done) Settings settings = {
        .policy = {.connections = CONNECTIONS_DEFAULT,
                   .connections_per_second = CONNECTION_RATE_DEFAULT,
                   .queries_per_second = QUERY_RATE_DEFAULT},
        .name = "",
    };
    _cleanup_json_ json_t *normal = NULL;
    Policy *policy = &settings.policy;
    int r;

    r = check_items_are_text(document, "allow", error);
    if (r < 0)
        return r;

    r = check_items_are_text(document, "deny", error);
    if (r < 0)
        return r;

    r = schema_read(document, fields, &settings, error);
    if (r < 0)
        return r;

    r = read_rules(document, "allow", &settings.allow, &policy->allow, error);
    if (r < 0)
        return r;

    r = read_rules(document, "deny", &settings.deny, &policy->deny, error);
    if (r < 0)
        return r;

    if (settings.bandwidth && parse_bandwidth(settings.bandwidth, &policy->bits_per_second) < 0)
        return document_error(document, "bandwidth", error,
                              "must be at least 8kbit, in bits or bytes: write 50Mbit or 6MB/s");

    STRING_COPY(policy->name, settings.name);
    policy->audits = settings.mode;

    normal = policy_describe(policy);
    if (json_dumpb(normal, NULL, 0, JSON_COMPACT) > POLICY_SIZE_MAX)
        return error_set(error, -EINVAL, "%s comes to more than the limit of %s", document->name,
                         FORMAT_SIZE(POLICY_SIZE_MAX));

    *ret = TAKE_STRUCT(settings.policy);
    return 0;
}

int policy_parse(const char *text, Policy *ret, Error *error) {
    _cleanup_(document_done) Document document = {.name = "the policy"};
    const char *json = isempty(text) ? "{}" : text;
    int r;

    r = json_parse(document.name, json, strlen(json), &document.root, error);
    if (r < 0)
        return r;

    return policy_read(&document, ret, error);
}

static json_t *describe_rules(const Rules *rules) {
    json_t *list = json_array();

    ARRAY_FOREACH(rule, rules->items, rules->count)
        json_array_append_new(list, json_text(rule->text));
    return list;
}

static json_t *describe_bandwidth(uint64_t bits) {
    if (bits == 0)
        return json_null();
    if (bits % 1000000 == 0)
        return json_sprintf("%" PRIu64 "Mbit", bits / 1000000);
    if (bits % 1000 == 0)
        return json_sprintf("%" PRIu64 "kbit", bits / 1000);
    return json_sprintf("%" PRIu64 "bit", bits);
}

json_t *policy_describe(const Policy *policy) {
    return JSON_OBJECT({"name", json_text(policy->name)}, {"mode", json_text(mode_names[policy->audits])},
                       {"allow", describe_rules(&policy->allow)}, {"deny", describe_rules(&policy->deny)},
                       {"bandwidth", describe_bandwidth(policy->bits_per_second)},
                       {"connections", json_count(policy->connections)},
                       {"connections_per_second", json_count(policy->connections_per_second)},
                       {"queries_per_second", json_count(policy->queries_per_second)});
}
