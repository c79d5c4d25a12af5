/* What two policies both allow. */
#include "lib/base/text.h"
#include "lib/policy/policy.h"

static bool covers_hosts(const Rule *wide, const Rule *narrow) {
    if (!wide->name || !narrow->name)
        return !wide->name && !narrow->name && wide->range.prefix <= narrow->range.prefix &&
               ip_range_contains(&wide->range, &narrow->range.base);
    return (wide->is_wildcard || !narrow->is_wildcard) && rule_has_name(wide, narrow->name);
}

static bool has_port(const Rule *rule, unsigned port) {
    return rule->first_port == 0 ? port == 80 || port == 443 : port >= rule->first_port && port <= rule->last_port;
}

/* Two rules' hosts are either nested or apart. */
static void add_common_rules(const Rule *a, const Rule *b, json_t *list) {
    const Rule *narrow = covers_hosts(a, b) ? b : a;
    unsigned first = MAX(a->first_port, b->first_port), last = MIN(a->last_port, b->last_port);
    bool has_http = has_port(a, 80) && has_port(b, 80), has_https = has_port(a, 443) && has_port(b, 443);
    int length;

    if (!covers_hosts(a, b) && !covers_hosts(b, a))
        return;

    length = (int)(narrow->first_port > 0 ? (size_t)(strrchr(narrow->text, ':') - narrow->text) : strlen(narrow->text));
    if (last > 0 && first <= last)
        json_array_append_new(list, json_sprintf("%.*s:%u-%u", length, narrow->text, first, last));
    else if (has_http && has_https)
        json_array_append_new(list, json_sprintf("%.*s", length, narrow->text));
    else if (has_http || has_https)
        json_array_append_new(list, json_sprintf("%.*s:%u", length, narrow->text, has_http ? 80 : 443));
}

/* A policy that only audits lets every name through. */
static json_t *list_common_rules(const Policy *a, const Policy *b) {
    const Rule any_name = {
        .text = "*:*",
        .name = "",
        .is_wildcard = true,
        .first_port = 1,
        .last_port = UINT16_MAX,
    };
    json_t *list = json_array();

    for (size_t i = 0; i < a->allow.count + a->audits; i++)
        for (size_t j = 0; j < b->allow.count + b->audits && json_array_size(list) <= SCHEMA_LIST_MAX; j++)
            add_common_rules(i < a->allow.count ? &a->allow.items[i] : &any_name,
                             j < b->allow.count ? &b->allow.items[j] : &any_name, list);
    return list;
}

/* 0 is no limit. */
static uint64_t lower_bandwidth(uint64_t a, uint64_t b) {
    return a == 0 || b == 0 ? MAX(a, b) : MIN(a, b);
}

int policy_meet(const Policy *a, const Policy *b, Policy *ret, Error *error) {
    _cleanup_(document_done) Document document = {.name = "the narrowed policy"};
    Policy limits = {
        .audits = a->audits && b->audits,
        .deny = a->deny,
        .bits_per_second = lower_bandwidth(a->bits_per_second, b->bits_per_second),
        .connections = MIN(a->connections, b->connections),
        .connections_per_second = MIN(a->connections_per_second, b->connections_per_second),
        .queries_per_second = MIN(a->queries_per_second, b->queries_per_second),
    };

    document.root = policy_describe(&limits);
    json_object_set_new(document.root, "allow", list_common_rules(a, b));
    ARRAY_FOREACH(rule, b->deny.items, b->deny.count)
        json_array_append_new(json_at(document.root, "deny"), json_text(rule->text));
    return policy_read(&document, ret, error);
}

char *policy_meet_texts(const char *name, const char *first, const char *second) {
    _cleanup_(policy_done) Policy a = {0}, b = {0}, both = {0};
    _cleanup_json_ json_t *normal = NULL;

    if (policy_parse(first, &a, NULL) < 0 || policy_parse(second, &b, NULL) < 0 ||
        policy_meet(&a, &b, &both, &(Error){0}) < 0)
        return xstrdup("{}");

    STRING_COPY(both.name, name);
    normal = policy_describe(&both);
    return json_format(normal, false);
}
