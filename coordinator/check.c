#include "coordinator/check.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "coordinator/model/paths.h"
#include "coordinator/oidc/provider.h"
#include "coordinator/state.h"
#include "coordinator/store/copy.h"
#include "coordinator/store/database.h"
#include "coordinator/store/driver.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define WANTED_FREE_BYTES (5 * GIB)

static char *state_path(const CoordinatorConfig *config, const char *path) {
    return path[0] == '/' || database_is_shared(path) ? xstrdup(path) : path_join(config->state, path);
}

static void check_key(Checklist *list, const CoordinatorConfig *config, Database *database) {
    _cleanup_free_ char *path = state_path(config, config->secrets_key_file);
    Error error;

    if (state_check_key(database, path, &error) < 0)
        checklist_add(list, "key", SEVERITY_FAILURE, "Copy it from a backup, or from the fleet's leader.", "%s",
                      error.message);
    else
        checklist_add(list, "key", SEVERITY_OK, NULL, "%s is a key for the secrets", path);
}

static void check_database(Checklist *list, const CoordinatorConfig *config) {
    _cleanup_(text_wipep) char *location = state_path(config, config->database);
    _cleanup_free_ char *file = state_path(config, DATABASE_PATH);
    _cleanup_(database_freep) Database *database = NULL;
    bool is_shared = database_is_shared(location);
    Error error;
    int r = 0;

    if (is_shared || path_exists(location))
        r = database_open(location, ACCESS_READ, &database, &error);
    if (database)
        r = database_has_fleet(database, &error);

    if (r < 0)
        checklist_add(list, "database", SEVERITY_FAILURE,
                      is_shared ? "See docs/standbys.md for what it needs."
                                : "Use the right Refit, or restore a backup.",
                      "%s", error.message);
    else if (r > 0 && is_shared && path_exists(file))
        checklist_add(list, "database", SEVERITY_FAILURE, "Move that file away.",
                      "PostgreSQL holds a fleet, and so does %s", file);
    else
        checklist_add(list, "database", r > 0 ? SEVERITY_OK : SEVERITY_WARNING,
                      "Make one with --init, --restore or --move-database.", "%s holds %s fleet",
                      is_shared ? "PostgreSQL" : config->state, r > 0 ? "a" : "no");
    if (r > 0)
        check_key(list, config, database);
}

static bool is_running(const CoordinatorConfig *config) {
    _cleanup_free_ char *path = path_join(config->state, LOCK_PATH);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

/* A port that is taken may be taken by this very coordinator. */
static void check_listener(Checklist *list, const char *name, const Address *address, bool may_be_taken) {
    _cleanup_free_ char *remedy = xasprintf("Set \"%s_listen\" to a free port that nodes can reach.", name);
    _cleanup_close_ int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_local = startswith(address->host, "127.") || streq(address->host, "::1");
    socklen_t size = address->any.sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);

    if ((fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
         bind(fd, &address->any, size) < 0) &&
        !(errno == EADDRINUSE && may_be_taken))
        checklist_add(list, name, SEVERITY_FAILURE, remedy, "cannot listen on %s, port %u: %s", address->host,
                      address->port, strerror(errno));
    else
        checklist_add(list, name, is_local ? SEVERITY_WARNING : SEVERITY_OK, remedy, "it is on %s, port %u%s",
                      address->host, address->port, is_local ? ", which only this host can reach" : "");
}

static void check_public_address(Checklist *list, const CoordinatorConfig *config) {
    _cleanup_(tls_identity_done) TlsIdentity identity = {0};
    TlsFiles files = config->public_files;
    Error error;

    check_listener(list, "public", &config->public, is_running(config));
    if (tls_files_load(&files, &identity, &error) < 0)
        checklist_add(list, "certificate", SEVERITY_FAILURE, "Give it a PEM chain, and its key with no password.", "%s",
                      error.message);
    else
        checklist_add(list, "certificate", SEVERITY_OK, NULL, "%s goes with its key", files.certificate_path);
}

/* A provider that is away must not keep a coordinator from patching, so this only warns. */
static void check_provider(Checklist *list, const OidcSettings *settings) {
    _cleanup_json_ json_t *metadata = NULL;
    Error error;

    if (provider_discover(settings, &metadata, &error) < 0)
        checklist_add(list, "oidc", SEVERITY_WARNING, "Check its \"issuer\" and \"ca_file\".", "%s", error.message);
    else
        checklist_add(list, "oidc", SEVERITY_OK, NULL, "the provider answers, and must allow the redirect to %s",
                      settings->redirect_url);
}

Checklist coordinator_check(const CoordinatorConfig *config) {
    Checklist list = {0};

    checklist_add(&list, "config", SEVERITY_OK, NULL, "it is valid");
    checklist_check_disk(&list, config->state, WANTED_FREE_BYTES);
    check_database(&list, config);
    check_listener(&list, "api", &config->api, is_running(config));
    check_listener(&list, "link", &config->link, is_running(config));
    if (config->public_files.certificate_path)
        check_public_address(&list, config);
    if (config->oidc.issuer)
        check_provider(&list, &config->oidc);
    checklist_check_clock(&list);
    return list;
}
