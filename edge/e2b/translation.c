#include "edge/e2b/translation.h"

#include "lib/base/http-client.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"
#include "lib/policy/rule.h"

#define ALL_TRAFFIC "0.0.0.0/0"
#define ALL_PORTS ":*"
#define WAKE_USEC_MIN (5 * USEC_PER_MINUTE)

typedef struct Network {
    Vector allowed, denied;
    bool has_internet, is_public;
    const char *host;
    json_t *proxy, *rules;
} Network;

#define EGRESS_FIELDS                                                              \
    {"allowOut", FIELD_LIST, offsetof(Network, allowed), .max = HOST_NAME_SIZE},   \
        {"denyOut", FIELD_LIST, offsetof(Network, denied), .max = HOST_NAME_SIZE}, \
        {"egressProxy", FIELD_OBJECT, offsetof(Network, proxy)}, {                 \
        "rules", FIELD_OBJECT, offsetof(Network, rules)                            \
    }

static const Field network_fields[] = {
    EGRESS_FIELDS,
    {"allowPublicTraffic", FIELD_BOOL, offsetof(Network, is_public)},
    {"maskRequestHost", FIELD_TEXT, offsetof(Network, host)},
    {0},
};

static const Field update_fields[] = {
    EGRESS_FIELDS,
    {"allow_internet_access", FIELD_BOOL, offsetof(Network, has_internet)},
    {0},
};

static void network_done(Network *network) {
    vector_done(&network->allowed);
    vector_done(&network->denied);
}

static json_t *translate_rules(const Vector *destinations) {
    json_t *rules = json_array();

    VECTOR_FOREACH(const char, destination, destinations)
        json_array_append_new(rules,
                              json_sprintf(strchr(destination, ':') ? "[%s]" ALL_PORTS : "%s" ALL_PORTS, destination));
    return rules;
}

/* In E2B an allowance wins, and in Refit a denial does. So exceptions work only where all else is denied. */
static int translate_network(const Network *network, json_t **ret, Error *error) {
    if (network->proxy)
        return error_set(error, -ENOSYS,
                         "Refit does not support egressProxy; its operator can set a proxy for a whole node");
    if (json_object_size(network->rules) > 0)
        return error_set(error, -ENOSYS,
                         "Refit does not support the network's rules; its secrets add keys to requests");

    if (!network->has_internet || strings_contain(&network->denied, ALL_TRAFFIC))
        *ret = JSON_OBJECT({"allow", translate_rules(&network->allowed)});
    else if (network->allowed.count > 0)
        return error_set(error, -ENOSYS, "Refit supports allowOut only together with a denyOut of " ALL_TRAFFIC);
    else
        *ret = JSON_OBJECT({"deny", translate_rules(&network->denied)});
    return 0;
}

int translate_network_update(const Document *given, json_t **ret, Error *error) {
    _cleanup_(network_done) Network network = {.has_internet = true};
    int r;

    r = schema_read(given, update_fields, &network, error);
    if (r < 0)
        return r;

    return translate_network(&network, ret, error);
}

typedef struct NewSandbox {
    const char *image;
    usec_t lifetime_usec;
    bool pauses, keeps_memory, is_secure;
    json_t *resumption, *metadata, *environment, *network_settings, *gateway, *identity;
    Vector volumes;
    Network network;
} NewSandbox;

/* Every sandbox is secure. The SDKs start an MCP gateway themselves, by a command. */
static const Field new_sandbox_fields[] = {
    {"templateID", FIELD_TEXT, offsetof(NewSandbox, image), .required = true},
    {"timeout", FIELD_SECONDS, offsetof(NewSandbox, lifetime_usec), .max = E2B_LIFETIME_USEC_MAX},
    {"autoPause", FIELD_BOOL, offsetof(NewSandbox, pauses)},
    {"autoPauseMemory", FIELD_BOOL, offsetof(NewSandbox, keeps_memory)},
    {"autoResume", FIELD_OBJECT, offsetof(NewSandbox, resumption)},
    {"secure", FIELD_BOOL, offsetof(NewSandbox, is_secure)},
    {"allow_internet_access", FIELD_BOOL, offsetof(NewSandbox, network.has_internet)},
    {"network", FIELD_OBJECT, offsetof(NewSandbox, network_settings)},
    {"metadata", FIELD_OBJECT, offsetof(NewSandbox, metadata)},
    {"envVars", FIELD_OBJECT, offsetof(NewSandbox, environment)},
    {"mcp", FIELD_OBJECT, offsetof(NewSandbox, gateway)},
    {"iam", FIELD_OBJECT, offsetof(NewSandbox, identity)},
    {"volumeMounts", FIELD_LIST, offsetof(NewSandbox, volumes)},
    {0},
};

static void new_sandbox_done(NewSandbox *wanted) {
    vector_done(&wanted->volumes);
    network_done(&wanted->network);
}

static int read_new_sandbox(const Document *given, NewSandbox *wanted, Error *error) {
    int r;

    if (json_array_size(json_at(given->root, "volumeMounts")) > 0)
        return error_set(error, -ENOSYS, "Refit does not support volumeMounts");
    if (json_object_size(json_at(given->root, "iam.tokens")) > 0)
        return error_set(error, -ENOSYS, "Refit does not support iam; its secrets give a sandbox credentials");

    r = schema_read(given, new_sandbox_fields, wanted, error);
    if (r < 0 || !wanted->network_settings)
        return r;

    return schema_read(&(Document){.name = "the network", .root = wanted->network_settings}, network_fields,
                       &wanted->network, error);
}

static const char *name_expiry(const NewSandbox *wanted) {
    if (!wanted->pauses)
        return "remove-if-running";
    return wanted->keeps_memory ? "pause" : "stop";
}

int translate_new_sandbox(const Document *given, json_t *request, usec_t *ret_lifetime, Error *error) {
    _cleanup_(new_sandbox_done) NewSandbox wanted = {
        .lifetime_usec = E2B_LIFETIME_USEC_DEFAULT,
        .keeps_memory = true,
        .network = {.has_internet = true, .is_public = true, .host = ""},
    };
    json_t *network;
    bool wakes;
    int r;

    r = read_new_sandbox(given, &wanted, error);
    if (r < 0)
        return r;

    r = translate_network(&wanted.network, &network, error);
    if (r < 0)
        return r;

    wakes = json_is_true(json_at(wanted.resumption, "enabled"));
    json_object_update_new(
        request,
        JSON_OBJECT({"image", json_text(wanted.image)}, {"metadata", json_or_null(json_incref(wanted.metadata))},
                    {WORKLOAD_ENVIRONMENT, json_or_null(json_incref(wanted.environment))},
                    {"on_expiry", json_text(name_expiry(&wanted))},
                    {"wake_seconds", json_seconds(wakes ? MAX(wanted.lifetime_usec, WAKE_USEC_MIN) : 0)},
                    {"network", network}, {"ports", json_text(wanted.network.is_public ? "public" : "private")},
                    {"port_host", json_text(wanted.network.host)}));
    *ret_lifetime = wanted.lifetime_usec;
    return 0;
}

static char *unescape_twice(char *text) {
    _cleanup_free_ char *once = NULL;

    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    once = url_unescape(text);
    return once ? url_unescape(once) : NULL;
}

int translate_metadata_filter(const char *text, json_t **ret, Error *error) {
    _cleanup_json_ json_t *filter = json_object();
    _cleanup_free_ char *copy = xstrdup(text);
    char *cursor = copy;

    for (char *pair; (pair = strsep(&cursor, "&"));) {
        _cleanup_free_ char *key = unescape_twice(strsep(&pair, "=")), *value = pair ? unescape_twice(pair) : NULL;

        if (!key || !value || json_object_set_new(filter, key, json_string(value)) < 0)
            return error_set(error, -EINVAL, "\"metadata\" must look like user=ada&app=chat, in UTF-8");
    }

    *ret = TAKE_PTR(filter);
    return 0;
}

static json_t *copy_at(const json_t *object, const char *path) {
    return json_or_null(json_incref(json_at(object, path)));
}

/* The SDKs need an end. One that has none is given the farthest that can be asked for, or if it is paused this moment.
 */
static json_t *describe_end(const json_t *sandbox, bool is_paused) {
    usec_t end = json_time_at(sandbox, "expires");

    if (end > 0)
        return json_time(end);
    return json_time(is_paused ? now_realtime() : json_time_at(sandbox, "created") + E2B_LIFETIME_USEC_MAX);
}

json_t *describe_sandbox(const json_t *sandbox, const char *domain) {
    bool is_paused = list_contains(PAUSED_STATES, json_text_at(sandbox, "state"));

    return JSON_OBJECT({"sandboxID", copy_at(sandbox, "id")}, {"templateID", copy_at(sandbox, "image")},
                       {"alias", copy_at(sandbox, "image")}, {"clientID", json_text("refit")},
                       {"envdVersion", json_text(DAEMON_VERSION)}, {"domain", json_text(domain)},
                       {"state", json_text(is_paused ? "paused" : "running")},
                       {"startedAt", copy_at(sandbox, "created")}, {"endAt", describe_end(sandbox, is_paused)},
                       {"cpuCount", copy_at(sandbox, "cpus")}, {"memoryMB", copy_at(sandbox, "memory_mib")},
                       {"diskSizeMB", copy_at(sandbox, "disk_mib")}, {"metadata", copy_at(sandbox, "metadata")},
                       {"volumeMounts", json_array()});
}

static json_t *describe_rules(const json_t *rules) {
    json_t *destinations = json_array();

    JSON_FOREACH(rule, rules) {
        const char *text = text_or(json_string_value(rule), "");
        size_t length = text[0] == '[' ? strcspn(text + 1, "]") : strcspn(text, ":");

        json_array_append_new(destinations, json_stringn(text + (text[0] == '['), length));
    }
    return destinations;
}

static json_t *describe_network(const json_t *sandbox) {
    const json_t *allowed = json_at(sandbox, "network.allow");
    json_t *network = JSON_OBJECT(
        {"allowOut", describe_rules(allowed)}, {"denyOut", describe_rules(json_at(sandbox, "network.deny"))},
        {"allowPublicTraffic", json_boolean(streq(json_text_at(sandbox, "ports"), "public"))});

    if (allowed)
        json_array_append_new(json_at(network, "denyOut"), json_text(ALL_TRAFFIC));
    if (!isempty(json_text_at(sandbox, "port_host")))
        json_object_set_new(network, "maskRequestHost", copy_at(sandbox, "port_host"));
    return network;
}

json_t *describe_whole_sandbox(const json_t *sandbox, const char *domain) {
    const json_t *allowed = json_at(sandbox, "network.allow");
    bool is_cut_off = isempty(json_text_at(sandbox, "policy")) || (allowed && json_array_size(allowed) == 0);
    json_t *whole = describe_sandbox(sandbox, domain);

    json_object_set_new(whole, "allowInternetAccess", json_boolean(!is_cut_off));
    json_object_set_new(whole, "network", describe_network(sandbox));
    json_object_set_new(
        whole, "lifecycle",
        JSON_OBJECT(
            {"onTimeout", json_text(startswith(json_text_at(sandbox, "on_expiry"), "remove") ? "kill" : "pause")},
            {"autoResume", json_boolean(json_is_number(json_at(sandbox, "wake_seconds")))}));
    return whole;
}
