#include "coordinator/config.h"

#include "coordinator/model/paths.h"
#include "coordinator/rollout/windows.h"
#include "coordinator/store/database.h"
#include "coordinator/webhooks/settings.h"
#include "lib/base/file.h"
#include "lib/base/inner-hosts.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

/* By default, previews are this far above the API's port. */
#define PREVIEW_PORT_STEP 2

typedef struct Settings {
    CoordinatorConfig config;
    const char *state, *api, *link, *secrets_key_file;
    const char *public, *public_certificate, *public_key;
    Vector trusted_keys, windows;
    json_t *deadlines, *webhooks, *alarm_rules, *oidc;
} Settings;

static const Field fields[] = {
    {"state", FIELD_TEXT, offsetof(Settings, state)},
    {"database", FIELD_TEXT, offsetof(Settings, config.database)},
    {"leader_timeout", FIELD_DURATION, offsetof(Settings, config.leader_timeout_usec), .min = 2 * USEC_PER_SEC,
     .max = 10 * USEC_PER_MINUTE},
    {"api_listen", FIELD_TEXT, offsetof(Settings, api)},
    {"link_listen", FIELD_TEXT, offsetof(Settings, link)},
    {"tls_names", FIELD_LIST, offsetof(Settings, config.tls_names), .max = 253},
    {"public_listen", FIELD_TEXT, offsetof(Settings, public)},
    {"public_certificate_file", FIELD_TEXT, offsetof(Settings, public_certificate)},
    {"public_key_file", FIELD_TEXT, offsetof(Settings, public_key)},
    PREVIEW_FIELDS(Settings, config.previews),
    {"oidc", FIELD_OBJECT, offsetof(Settings, oidc)},
    {"trusted_keys", FIELD_LIST, offsetof(Settings, trusted_keys)},
    {"reporting_labels", FIELD_LIST, offsetof(Settings, config.reporting_labels), .max = NAME_LENGTH_MAX},
    {"kernel_downloads", FIELD_COUNT, offsetof(Settings, config.kernel_downloads_max), .min = 1, .max = 1024},
    {"audit_retention", FIELD_DURATION, offsetof(Settings, config.audit_retention_usec), .min = USEC_PER_DAY,
     .max = 36500 * USEC_PER_DAY},
    {"feed_sync_interval", FIELD_DURATION, offsetof(Settings, config.feed_sync_usec), .min = USEC_PER_SEC,
     .max = 7 * USEC_PER_DAY},
    {"feed_hosts", FIELD_LIST, offsetof(Settings, config.feed_hosts), .max = 260},
    {"secrets_key_file", FIELD_TEXT, offsetof(Settings, secrets_key_file)},
    {"secret_lease", FIELD_DURATION, offsetof(Settings, config.lease_usec), .min = 3 * HEARTBEAT_INTERVAL_USEC,
     .max = LEASE_USEC_MAX},
    {"maintenance_windows", FIELD_LIST, offsetof(Settings, windows), .max = WINDOW_LENGTH_MAX},
    {"webhooks", FIELD_OBJECT, offsetof(Settings, webhooks)},
    {"alarm_rules", FIELD_MAPPING, offsetof(Settings, alarm_rules), .max = 32},
    {"denial_burst", FIELD_COUNT, offsetof(Settings, config.denial_burst), .max = BILLION},
    {"deadlines", FIELD_MAPPING, offsetof(Settings, deadlines), .max = 32},
    {"deadline_policy", FIELD_NAME, offsetof(Settings, config.deadlines.policy)},
    {"deadlines_need_fix", FIELD_BOOL, offsetof(Settings, config.deadlines.need_fix)},
    {0},
};

static void settings_done(Settings *settings) {
    vector_done(&settings->trusted_keys);
    vector_done(&settings->windows);
}

/* A priority with none of its own has that of the one below. */
static int read_deadlines(CoordinatorConfig *config, json_t *given, Error *error) {
    usec_t *limits = config->deadlines.limits_usec;
    const char *name;
    json_t *value;

    json_object_foreach(given, name, value) {
        int priority = name_lookup(priority_names, name);

        if (priority < 0 || parse_duration(json_string_value(value), &limits[priority]) < 0 ||
            limits[priority] < USEC_PER_SEC || limits[priority] > 3650 * USEC_PER_DAY)
            return document_error(
                &config->document, "deadlines", error,
                "must give exploited, escalation or routine a time from 1s to 3650d, as in \"escalation: 72h\"");
    }

    for (Priority priority = PRIORITY_ESCALATION; priority < PRIORITY_COUNT; priority++)
        if (limits[priority] == 0)
            limits[priority] = limits[priority - 1];
    return 0;
}

static int read_feed_hosts(CoordinatorConfig *config, Error *error) {
    /* The default feeds' hosts need no look-up, which a coordinator behind a proxy may be unable to make. */
    static const char *const public_hosts[] = {"git.kernel.org:443", "www.kernel.org:443", "www.cisa.gov:443",
                                               "raw.githubusercontent.com:443"};

    VECTOR_FOREACH(const char, host, &config->feed_hosts)
        if (!inner_host_is_valid(host))
            return document_error(&config->document, "feed_hosts", error,
                                  "must each be a host, with or without a port, such as mirror.example.com:8443");

    ARRAY_FOREACH(host, public_hosts, ELEMENTSOF(public_hosts))
        vector_push(&config->feed_hosts, *host);
    return 0;
}

static int read_public_address(CoordinatorConfig *config, const Settings *settings, const char *path, Error *error) {
    if (!settings->public && !settings->public_certificate && !settings->public_key)
        return 0;
    if (!settings->public || !settings->public_certificate || !settings->public_key)
        return document_error(&config->document, "public_listen", error,
                              "goes with public_certificate_file and public_key_file; give all three");
    if (address_parse(settings->public, &config->public) < 0)
        return document_error(&config->document, "public_listen", error,
                              "must be an IP address and a port, such as 0.0.0.0:8443");

    config->public_files.certificate_path = path_beside(path, settings->public_certificate);
    config->public_files.key_path = path_beside(path, settings->public_key);
    return 0;
}

static int complete(CoordinatorConfig *config, const Settings *settings, const char *path, Error *error) {
    _cleanup_free_ char *full_path = path_absolute(path);
    const Document *document = &config->document;
    int r;

    config->state = path_beside(path, settings->state);
    config->secrets_key_file =
        settings->secrets_key_file ? path_beside(full_path, settings->secrets_key_file) : xstrdup(SECRETS_KEY_PATH);

    if (config->database && !database_is_shared(config->database))
        return document_error(document, "database", error,
                              "must look like postgresql://refit@db.example.com/refit; leave it out for SQLite");
    config->database = text_or(config->database, DATABASE_PATH);

    if (address_parse(settings->api, &config->api) < 0)
        return document_error(document, "api_listen", error,
                              "must be an IP address and a port, such as 0.0.0.0:7440 or \"[::]:7440\"");
    vector_push(&config->tls_names, config->api.host);
    if (address_parse(settings->link, &config->link) < 0)
        return document_error(document, "link_listen", error,
                              "must be an IP address and a port, such as 0.0.0.0:7441 or \"[::]:7441\"");
    if (keyring_load(&settings->trusted_keys, path, &config->trusted, error) < 0)
        return document_error(document, "trusted_keys", error, "has a bad entry: %s", error->message);

    VECTOR_FOREACH(const char, label, &config->reporting_labels)
        if (!name_is_valid(label))
            return document_error(document, "reporting_labels", error, "must each be " NAME_RULE);

    if (read_feed_hosts(config, error) < 0)
        return -EINVAL;
    if (windows_join(&settings->windows, &config->windows, error) < 0)
        return document_error(document, "maintenance_windows", error, "has a bad entry: %s", error->message);
    r = read_public_address(config, settings, full_path, error);
    if (r < 0)
        return r;

    r = preview_settings_complete(&config->previews, document, full_path, config->api.port + PREVIEW_PORT_STEP, error);
    if (r < 0)
        return r;

    r = oidc_settings_read(document, settings->oidc, &config->oidc, error);
    if (r < 0)
        return r;

    r = read_deadlines(config, settings->deadlines, error);
    if (r < 0)
        return r;

    r = alarm_rules_read(document, settings->alarm_rules, &config->alarm_rules, error);
    if (r < 0)
        return r;

    return webhook_settings_read(document, settings->webhooks, &config->webhooks, error);
}

static int read_settings(const char *path, Settings *settings, Error *error) {
    int r;

    r = document_read(path, &settings->config.document, error);
    if (r < 0)
        return r;

    return schema_read(&settings->config.document, fields, settings, error);
}

int coordinator_config_read(const char *path, CoordinatorConfig *config, Error *error) {
    _cleanup_(settings_done) Settings settings = {.state = "/var/lib/refit-coordinator",
                                                  .api = "127.0.0.1:7440",
                                                  .link = "127.0.0.1:7441",
                                                  .config.feed_sync_usec = USEC_PER_HOUR,
                                                  .config.lease_usec = USEC_PER_HOUR,
                                                  .config.leader_timeout_usec = 10 * USEC_PER_SEC,
                                                  .config.audit_retention_usec = 730 * USEC_PER_DAY,
                                                  .config.kernel_downloads_max = 32,
                                                  .config.denial_burst = 100};
    int r = 0;

    if (path || path_exists(COORDINATOR_CONFIG_PATH))
        r = read_settings(text_or(path, COORDINATOR_CONFIG_PATH), &settings, error);

    *config = settings.config;
    if (r < 0)
        return r;

    return complete(config, &settings, text_or(path, COORDINATOR_CONFIG_PATH), error);
}
