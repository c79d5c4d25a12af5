#include "kernel-builds/autopilot/settings.h"

#include <unistd.h>

#include "kernel-builds/config/kconfig.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/bundle/manifest.h"

typedef struct Given {
    AutopilotSettings settings;
    const char *branch;
    int source;
    json_t *rules;
} Given;

static const char *const response_names[] = {"publish", "normal", "emergency", NULL};

static const Field fields[] = {
    {"branch", FIELD_TEXT, offsetof(Given, branch)},
    {"follow_long_term", FIELD_BOOL, offsetof(Given, settings.follows_long_term)},
    {"key", FIELD_TEXT, offsetof(Given, settings.key), .required = true},
    {"source", FIELD_CHOICE, offsetof(Given, source), .choices = (const char *const[]){"kernel.org", "apt", NULL}},
    {"releases_url", FIELD_TEXT, offsetof(Given, settings.branch.releases_url)},
    {"mirror", FIELD_TEXT, offsetof(Given, settings.mirror)},
    {"keyring", FIELD_TEXT, offsetof(Given, settings.keyring)},
    {"keys_url", FIELD_TEXT, offsetof(Given, settings.keys_url)},
    {"apt_sources", FIELD_TEXT, offsetof(Given, settings.branch.apt_sources)},
    {"series", FIELD_TEXT, offsetof(Given, settings.series)},
    {"profile", FIELD_CHOICE, offsetof(Given, settings.profile), .choices = kernel_profile_names},
    {"config", FIELD_LIST, offsetof(Given, settings.fragments)},
    {"disable", FIELD_LIST, offsetof(Given, settings.disabled), .max = 128},
    {"channel", FIELD_NAME, offsetof(Given, settings.channel)},
    {"state", FIELD_TEXT, offsetof(Given, settings.state)},
    {"cache", FIELD_TEXT, offsetof(Given, settings.cache)},
    {"keep_tree", FIELD_BOOL, offsetof(Given, settings.keeps_tree)},
    {"interval", FIELD_DURATION, offsetof(Given, settings.interval_usec), .min = USEC_PER_SEC, .max = 7 * USEC_PER_DAY},
    {"rules", FIELD_MAPPING, offsetof(Given, rules), .max = 32},
    {"rollout", FIELD_OBJECT, offsetof(Given, settings.rollout_options)},
    {0},
};

static char *own_string(AutopilotSettings *settings, char *text) {
    vector_push(&settings->strings, text);
    return text;
}

static void resolve_paths(AutopilotSettings *settings, const char *config_path) {
    const char **paths[] = {&settings->state,  &settings->key,   &settings->keyring,
                            &settings->series, &settings->cache, &settings->branch.apt_sources};
    _cleanup_free_ char *beside = path_absolute(config_path);

    ARRAY_FOREACH(path, paths, ELEMENTSOF(paths))
        if (**path)
            **path = own_string(settings, path_beside(beside, **path));
    VECTOR_FOREACH(const char, path, &settings->fragments)
        settings->fragments.items[path_index] = own_string(settings, path_beside(beside, path));

    settings->branch.apt_folder = own_string(settings, path_join(settings->state, "apt"));
    if (!settings->cache)
        settings->cache = own_string(settings, path_join(settings->state, "cache"));
}

static int read_rules(AutopilotSettings *settings, json_t *rules, Error *error) {
    const char *name;
    json_t *value;

    json_object_foreach(rules, name, value) {
        int priority = name_lookup(priority_names, name),
            response = name_lookup(response_names, json_string_value(value));

        if (response < 0 || (priority < 0 && !streq(name, "none")))
            return document_error(
                &settings->document, "rules", error,
                "must give exploited, escalation, routine or none one of emergency, normal and publish");
        if (priority < 0)
            settings->response_to_none = (Response)response;
        else
            settings->responses[priority] = (Response)response;
    }
    return 0;
}

static int check_sources(AutopilotSettings *settings, const Given *given, Error *error) {
    const Document *document = &settings->document;
    Branch *branch = &settings->branch;

    if (given->branch && (kernel_version_parse(given->branch, &branch->version) < 0 || branch->version.stable > 0 ||
                          branch->version.candidate > 0))
        return document_error(document, "branch", error, "must be a stable branch, such as 6.12");

    settings->named_branch = branch->version;
    branch->uses_apt = given->source;
    if (!branch->uses_apt && !branch->releases_url)
        branch->releases_url = KERNEL_ORG_RELEASES;
    if (branch->releases_url && !is_http_url(branch->releases_url))
        return document_error(document, "releases_url", error, "must be an http or https URL");
    if (settings->mirror && !is_http_url(settings->mirror))
        return document_error(document, "mirror", error, "must be an http or https URL");
    if (branch->apt_sources && (!branch->uses_apt || access(branch->apt_sources, R_OK) < 0))
        return document_error(document, "apt_sources", error, "must be a file that can be read, with \"source: apt\"");

    VECTOR_FOREACH(const char, option, &settings->disabled) {
        char *name = kconfig_option_name(option);

        if (!name)
            return document_error(document, "disable", error, "must be options' names, such as CONFIG_IO_URING");
        settings->disabled.items[option_index] = own_string(settings, name);
    }
    strings_sort(&settings->disabled);
    return 0;
}

int autopilot_settings_read(const char *path, AutopilotSettings *settings, Error *error) {
    Given given = {.settings = {
                       .channel = "stable",
                       .state = "/var/lib/refit-autopilot",
                       .interval_usec = 10 * USEC_PER_MINUTE,
                       .responses = {[PRIORITY_ROUTINE] = RESPONSE_NORMAL,
                                     [PRIORITY_ESCALATION] = RESPONSE_NORMAL,
                                     [PRIORITY_EXPLOITED] = RESPONSE_EMERGENCY},
                       .response_to_none = RESPONSE_NORMAL,
                   }};
    int r;

    r = document_read(path, &given.settings.document, error);
    if (r < 0)
        return -EINVAL;

    /* The caller frees the settings, also after a failure. */
    r = schema_read(&given.settings.document, fields, &given, error);
    *settings = given.settings;
    if (r < 0)
        return -EINVAL;

    resolve_paths(settings, path);

    r = check_sources(settings, &given, error);
    if (r < 0)
        return r;

    return read_rules(settings, given.rules, error);
}

void autopilot_settings_done(AutopilotSettings *settings) {
    vector_done(&settings->fragments);
    vector_done(&settings->disabled);

    document_done(&settings->document);
    strings_done(&settings->strings);
}
