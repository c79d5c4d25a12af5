#include "node-agent/agent/config.h"

#include <pwd.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/ip.h"
#include "lib/base/process.h"
#include "lib/base/schema.h"
#include "lib/base/text.h"
#include "lib/client/api-client.h"
#include "lib/link/link.h"
#include "lib/machine/boot.h"
#include "lib/policy/rule.h"
#include "node-agent/agent/proxy-settings.h"
#include "node-agent/agent/vmm/firecracker.h"
#include "proto/message.h"

/* A node offers more CPUs than it has cores, because sandboxes are idle most of the time. */
#define CPUS_PER_CORE 4

#define RESOLVERS_MAX 4
#define CA_FILE_SIZE_MAX (4 * MIB)

typedef struct Settings {
    AgentConfig config;
    const char *state, *join_token_file, *user, *vmm_program, *jailer_program, *upstream_ca_file, *metrics, *proxy;
    Vector coordinators, trusted_keys, resolvers, no_proxy;
} Settings;

static const Field fields[] = {
    {"coordinator", FIELD_LIST, offsetof(Settings, coordinators), .required = true},
    {"trusted_keys", FIELD_LIST, offsetof(Settings, trusted_keys), .required = true},
    {"kernel_mirror", FIELD_TEXT, offsetof(Settings, config.kernel_mirror)},
    {"join_token_file", FIELD_TEXT, offsetof(Settings, join_token_file)},
    {"name", FIELD_NAME, offsetof(Settings, config.name)},
    {"state", FIELD_TEXT, offsetof(Settings, state)},
    {"accelerator", FIELD_CHOICE, offsetof(Settings, config.host.accelerator),
     .choices = (const char *const[]){"kvm", "kvm-or-emulation", "emulation", NULL}},
    {"vmm", FIELD_CHOICE, offsetof(Settings, config.host.vmm),
     .choices = (const char *const[]){"qemu", "firecracker", NULL}},
    {"vmm_program", FIELD_TEXT, offsetof(Settings, vmm_program)},
    {"jailer_program", FIELD_TEXT, offsetof(Settings, jailer_program)},
    {"resolvers", FIELD_LIST, offsetof(Settings, resolvers), .max = 64},
    {"upstream_ca_file", FIELD_TEXT, offsetof(Settings, upstream_ca_file)},
    {"proxy", FIELD_TEXT, offsetof(Settings, proxy), .max = PROXY_URL_LENGTH_MAX},
    {"no_proxy", FIELD_LIST, offsetof(Settings, no_proxy), .max = HOST_NAME_SIZE},
    {"metrics_listen", FIELD_TEXT, offsetof(Settings, metrics)},
    {"cgroups", FIELD_BOOL, offsetof(Settings, config.cgroups)},
    {"spares", FIELD_COUNT, offsetof(Settings, config.host.spares), .max = NODE_SANDBOXES_MAX},
    {"spare_cpus", FIELD_COUNT, offsetof(Settings, config.host.spare_cpus), .min = 1, .max = SANDBOX_CPUS_MAX},
    {"spare_memory", FIELD_SIZE, offsetof(Settings, config.host.spare_memory_bytes),
     .min = SANDBOX_MEMORY_MIB_MIN * MIB, .max = SANDBOX_MEMORY_MIB_MAX * MIB},
    {"cpus", FIELD_COUNT, offsetof(Settings, config.cpus), .min = 1, .max = 65536},
    {"memory", FIELD_SIZE, offsetof(Settings, config.host.memory_bytes), .min = SANDBOX_MEMORY_MIB_MIN * MIB,
     .max = 65536 * GIB},
    {"disk", FIELD_SIZE, offsetof(Settings, config.host.disk_bytes), .min = SANDBOX_DISK_MIB_MIN * MIB,
     .max = MIB * GIB},
    {"disk_rate", FIELD_SIZE, offsetof(Settings, config.host.disk_limits.bytes), .min = MIB, .max = 1024 * GIB},
    {"disk_operations", FIELD_COUNT, offsetof(Settings, config.host.disk_limits.operations), .min = 10, .max = BILLION},
    {"boot_timeout", FIELD_DURATION, offsetof(Settings, config.host.boot_timeout_usec), .min = USEC_PER_SEC,
     .max = USEC_PER_HOUR},
    {"stop_timeout", FIELD_DURATION, offsetof(Settings, config.host.stop_timeout_usec), .min = USEC_PER_SEC,
     .max = USEC_PER_HOUR},
    {"user", FIELD_TEXT, offsetof(Settings, user)},
    {"first_vmm_uid", FIELD_COUNT, offsetof(Settings, config.first_vmm_uid), .min = 65536,
     .max = INT32_MAX - VMM_UIDS - GATEWAY_UIDS},
    {0},
};

static void settings_done(Settings *settings) {
    vector_done(&settings->coordinators);
    vector_done(&settings->trusted_keys);
    vector_done(&settings->resolvers);
    vector_done(&settings->no_proxy);
}

static int find_user(AgentConfig *config, const char *user, Error *error) {
    const struct passwd *account = getpwnam(user);
    uint64_t number;

    if (account) {
        config->uid = account->pw_uid;
        config->gid = account->pw_gid;
    } else if (parse_uint(user, &number) == 0 && number <= INT32_MAX)
        config->uid = config->gid = (uid_t)number;
    else
        return document_error(&config->document, "user", error, "names no account; make it with `useradd --system %s`",
                              user);

    if (config->uid == 0 || config->gid == 0)
        return document_error(&config->document, "user", error,
                              "must not be root: it is for the half with no privilege");
    if (config->uid >= config->first_vmm_uid && config->uid < config->first_vmm_uid + VMM_UIDS + GATEWAY_UIDS)
        return document_error(&config->document, "user", error, "lies in the %d uids from first_vmm_uid",
                              VMM_UIDS + GATEWAY_UIDS);
    return 0;
}

static int find_program(AgentConfig *config, const char *path, const char *key, const char *name, char **ret,
                        Error *error) {
    _cleanup_free_ char *given = strchr(name, '/') ? path_beside(path, name) : xstrdup(name), *found = NULL;

    if (process_find(given, &found, error) < 0)
        return document_error(&config->document, key, error, "names no program: %s is not installed", given);

    *ret = path_absolute(found);
    return 0;
}

/* A `vmm_program` with no `vmm` is QEMU. */
static bool can_prefer_firecracker(const Settings *settings) {
    _cleanup_free_ char *vmm = NULL, *jailer = NULL;

    return settings->config.host.accelerator == USE_KVM && !settings->vmm_program &&
           process_find(FIRECRACKER_PROGRAM, &vmm, NULL) >= 0 &&
           process_find(settings->jailer_program, &jailer, NULL) >= 0;
}

static int find_vmm(AgentConfig *config, const Settings *settings, const char *path, Error *error) {
    int r;

    if (config->host.vmm == VMM_KIND_COUNT)
        config->host.vmm = can_prefer_firecracker(settings) ? VMM_FIRECRACKER : VMM_QEMU;
    if (config->host.vmm == VMM_QEMU)
        return find_program(config, path, "vmm_program", text_or(settings->vmm_program, QEMU_PROGRAM),
                            &config->vmm_program, error);

    if (config->host.accelerator != USE_KVM)
        return document_error(&config->document, "accelerator", error, "must be kvm: Firecracker cannot emulate");

    r = find_program(config, path, "vmm_program", text_or(settings->vmm_program, FIRECRACKER_PROGRAM),
                     &config->vmm_program, error);
    if (r < 0)
        return r;

    return find_program(config, path, "jailer_program", settings->jailer_program, &config->jailer_program, error);
}

static int read_upstream_ca(AgentConfig *config, const char *given, const char *beside, Error *error) {
    _cleanup_free_ char *path = path_beside(beside, given);

    if (file_read_text(path, CA_FILE_SIZE_MAX, &config->upstream_ca, error) < 0)
        return document_error(&config->document, "upstream_ca_file", error, "cannot be used: %s", error->message);
    if (!strstr(config->upstream_ca, "-----BEGIN CERTIFICATE-----"))
        return document_error(&config->document, "upstream_ca_file", error, "holds no certificate in PEM form");
    return 0;
}

static int complete(AgentConfig *config, const Settings *settings, const char *path, Error *error) {
    _cleanup_free_ char *coordinators = strings_join(&settings->coordinators, ",");
    int r;

    config->state = path_beside(path, settings->state);
    config->join_token_file = path_beside(path, settings->join_token_file);

    if (api_parse_addresses(coordinators, &config->coordinator, error) < 0)
        return document_error(&config->document, "coordinator", error, "%s", error->message);
    if (config->kernel_mirror && (!is_http_url(config->kernel_mirror) || url_has_credentials(config->kernel_mirror) ||
                                  strpbrk(config->kernel_mirror, "?# ")))
        return document_error(&config->document, "kernel_mirror", error,
                              "must look like http://mirror.example.com/kernels");
    if (keyring_load(&settings->trusted_keys, path, &config->trusted, error) < 0)
        return document_error(&config->document, "trusted_keys", error, "has a bad entry: %s", error->message);

    config->has_metrics = settings->metrics;
    if (settings->metrics && address_parse(settings->metrics, &config->metrics) < 0)
        return document_error(&config->document, "metrics_listen", error,
                              "must be an IP address and a port, such as 127.0.0.1:7442");

    config->resolvers = strings_join(&settings->resolvers, ",");
    VECTOR_FOREACH(const char, resolver, &settings->resolvers)
        if (resolver_index >= RESOLVERS_MAX ||
            (ip_parse(resolver, &(Ip){0}) < 0 && address_parse(resolver, &(Address){0}) < 0))
            return document_error(&config->document, "resolvers", error,
                                  "must be up to %d IP addresses, with or without ports", RESOLVERS_MAX);

    if (!config->name && gethostname(config->host_name, sizeof(config->host_name)) == 0 &&
        name_is_valid(config->host_name))
        config->name = config->host_name;
    if (!config->name)
        return document_error(&config->document, "name", error, "is required, because the host name is not " NAME_RULE);

    r = proxy_settings_read(&config->document, settings->proxy, &settings->no_proxy, &config->proxy, error);
    if (r < 0)
        return r;

    if (settings->upstream_ca_file) {
        r = read_upstream_ca(config, settings->upstream_ca_file, path, error);
        if (r < 0)
            return r;
    }

    r = find_user(config, settings->user, error);
    if (r < 0)
        return r;

    return find_vmm(config, settings, path, error);
}

int agent_config_read(const char *path, AgentConfig *config, Error *error) {
    uint64_t host_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    _cleanup_(settings_done) Settings settings = {
        .config.cpus = CPUS_PER_CORE * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
        .config.first_vmm_uid = 1900000000,
        .config.cgroups = true,
        .config.host.vmm = VMM_KIND_COUNT,
        .config.host.memory_bytes = host_memory / 4 * 3,
        .config.host.disk_limits = {.bytes = 200 * MIB, .operations = 5000},
        .config.host.boot_timeout_usec = USEC_PER_MINUTE,
        .config.host.stop_timeout_usec = 30 * USEC_PER_SEC,
        .config.host.spare_cpus = 1,
        .config.host.spare_memory_bytes = SANDBOX_MEMORY_MIB_DEFAULT * MIB,
        .state = "/var/lib/refit-agent",
        .join_token_file = "join-token",
        .user = "refit-agent",
        .jailer_program = "jailer",
    };
    int r;

    r = document_read(path, &settings.config.document, error);
    if (r < 0)
        return r;

    /* The caller frees the document with the configuration, after a failure too. */
    r = schema_read(&settings.config.document, fields, &settings, error);
    *config = settings.config;
    if (r < 0)
        return r;

    return complete(config, &settings, path, error);
}

void agent_config_done(AgentConfig *config) {
    free(config->coordinator);
    free(config->state);
    free(config->resolvers);
    free(config->upstream_ca);
    message_free(config->proxy);
    free(config->vmm_program);
    free(config->jailer_program);
    free(config->join_token_file);
    keyring_done(&config->trusted);
    document_done(&config->document);
}
