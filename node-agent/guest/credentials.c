#include "node-agent/guest/credentials.h"

#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/paths.h"
#include "node-agent/protocol/decoy.h"
#include "proto/message.h"

#define FOLDER "/run/refit"
#define AUTHORITY_PATH FOLDER "/ca.crt"
#define BUNDLE_PATH FOLDER "/ca-bundle.crt"
#define TOKENS_FOLDER FOLDER "/tokens"
#define BUNDLE_SIZE_MAX (8 * MIB)

/* Debian's and Alpine's, Fedora's, and SUSE's. */
static const char *const image_bundles[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                            "/etc/ssl/ca-bundle.pem"};
static const char *const bundle_variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                                               "REQUESTS_CA_BUNDLE"};

static Credentials *current;
static Vector ended;
static bool has_unreported_ends;

static const TaskTokens *find_tokens(const Credentials *credentials, const char *task) {
    for (size_t i = 0; credentials && task && i < credentials->n_tasks; i++)
        if (streq(credentials->tasks[i]->task, task))
            return credentials->tasks[i];
    return NULL;
}

static char *variable_of(const char *setting) {
    return xstrndup(setting, strcspn(setting, "="));
}

/* The folder is what keeps other users out. */
static void write_tokens(const TaskTokens *tokens) {
    _cleanup_free_ char *folder = path_join(ROOTFS_PATH TOKENS_FOLDER, tokens->task);

    mkdir(folder, 0500);
    ARRAY_FOREACH(setting, tokens->settings, tokens->n_settings) {
        _cleanup_free_ char *variable = variable_of(*setting), *path = path_join(folder, variable);

        file_write_text(path, strchr(*setting, '=') + 1, 0444, NULL);
    }
}

void credentials_plant_decoy(const char *text) {
    folder_make(ROOTFS_PATH DECOY_FOLDER, 0755, NULL);
    file_write_text(ROOTFS_PATH DECOY_PATH, text, 0444, NULL);
}

/* The node's CA comes last in the bundle, which tasks that are running still name. */
static void replace_in_bundle(const char *old, const char *authority) {
    _cleanup_buffer_ Buffer bundle = {0};

    if (file_read(ROOTFS_PATH BUNDLE_PATH, 2 * BUNDLE_SIZE_MAX, &bundle, NULL) < 0 || !endswith(bundle.data, old))
        return;

    bundle.size -= strlen(old);
    buffer_append(&bundle, authority, strlen(authority));
    file_write(ROOTFS_PATH BUNDLE_PATH, bundle.data, bundle.size, 0444, NULL);
}

void credentials_take(const Credentials *credentials) {
    _cleanup_message_ Credentials *old = NULL;

    if (!credentials)
        return;

    old = TAKE_VALUE(current, message_clone(credentials));
    folder_make(ROOTFS_PATH TOKENS_FOLDER, 0755, NULL);
    if (!old || !streq(old->authority, current->authority)) {
        file_write_text(ROOTFS_PATH AUTHORITY_PATH, current->authority, 0444, NULL);
        if (old)
            replace_in_bundle(old->authority, current->authority);
    }

    ARRAY_FOREACH(tokens, current->tasks, current->n_tasks)
        write_tokens(*tokens);
    for (size_t i = 0; old && i < old->n_tasks; i++) {
        _cleanup_free_ char *folder = path_join(ROOTFS_PATH TOKENS_FOLDER, old->tasks[i]->task);

        if (!find_tokens(current, old->tasks[i]->task))
            path_remove(folder, NULL);
    }

    for (size_t i = ended.count; i-- > 0;)
        if (!find_tokens(current, ended.items[i])) {
            free(ended.items[i]);
            vector_remove_at(&ended, i);
        }
}

/* Checked for each task, because an earlier one may have installed or changed the image's CAs. */
static void renew_bundle(void) {
    _cleanup_buffer_ Buffer bundle = {0};
    struct stat image = {0}, ours;
    const char *source = NULL;

    ARRAY_FOREACH(path, image_bundles, ELEMENTSOF(image_bundles))
        if (!source && stat(*path, &image) == 0)
            source = *path;
    if (stat(BUNDLE_PATH, &ours) == 0 && (size_t)ours.st_size == (size_t)image.st_size + 1 + strlen(current->authority))
        return;

    if (source)
        file_read(source, BUNDLE_SIZE_MAX, &bundle, NULL);
    bundle.limit = SSIZE_MAX;
    buffer_append(&bundle, "\n", 1);
    buffer_append(&bundle, current->authority, strlen(current->authority));
    file_write(BUNDLE_PATH, bundle.data, bundle.size, 0444, NULL);
}

void credentials_export(const char *task, uid_t uid, gid_t gid) {
    const TaskTokens *tokens = find_tokens(current, task);
    _cleanup_free_ char *folder = tokens ? path_join(TOKENS_FOLDER, task) : NULL;

    if (!current || !task)
        return;

    renew_bundle();
    ARRAY_FOREACH(variable, bundle_variables, ELEMENTSOF(bundle_variables))
        setenv(*variable, BUNDLE_PATH, true);
    setenv("NODE_EXTRA_CA_CERTS", AUTHORITY_PATH, true);

    if (!tokens || lchown(folder, uid, gid) < 0)
        return;

    ARRAY_FOREACH(setting, tokens->settings, tokens->n_settings) {
        _cleanup_free_ char *variable = variable_of(*setting), *path = path_join(folder, variable),
                            *file_variable = xasprintf("%s_FILE", variable);

        putenv(*setting);
        setenv(file_variable, path, true);
    }
}

void credentials_end(const char *task) {
    if (!find_tokens(current, task) || strings_contain(&ended, task))
        return;

    strings_add(&ended, task);
    has_unreported_ends = true;
}

bool credentials_need_report(void) {
    return has_unreported_ends;
}

void credentials_report(GuestStatus *status) {
    status->ended_tasks = (char **)ended.items;
    status->n_ended_tasks = ended.count;
    has_unreported_ends = false;
}
