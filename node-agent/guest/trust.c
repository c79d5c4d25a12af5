#include "node-agent/guest/trust.h"

#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/paths.h"

#define AUTHORITY_PATH OWN_FOLDER "/ca.crt"
#define BUNDLE_PATH OWN_FOLDER "/ca-bundle.crt"
#define BUNDLE_SIZE_MAX (8 * MIB)

/* From these the system's tools make its store anew, as when the package of CAs is installed or upgraded. */
#define DEBIAN_ANCHORS "/usr/local/share/ca-certificates"
#define FEDORA_ANCHORS "/etc/pki/ca-trust/source/anchors"
#define ANCHOR_IN(folder) folder "/" TRUST_ANCHOR_NAME ".crt"

/* Debian's and Alpine's, Fedora's, and SUSE's. */
static const char *const stores[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                     "/etc/ssl/ca-bundle.pem"};

static const char *const bundle_variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                                               "REQUESTS_CA_BUNDLE"};

static char *current;

static Buffer read_regular(const char *path) {
    Buffer contents = {0};
    struct stat status;

    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        file_read(path, BUNDLE_SIZE_MAX, &contents, NULL);
    contents.limit = 2 * BUNDLE_SIZE_MAX;
    buffer_text(&contents);
    return contents;
}

char *trust_read_installed(void) {
    return read_regular(ANCHOR_IN(DEBIAN_ANCHORS)).data;
}

static const char *find_store(void) {
    ARRAY_FOREACH(path, stores, ELEMENTSOF(stores))
        if (path_exists(*path))
            return *path;
    return NULL;
}

/* `to` gets the CAs of `from`, with the current one in the place of `old`. Either may be a link. */
static void write_bundle(const char *from, const char *to, const char *old) {
    _cleanup_buffer_ Buffer bundle = read_regular(from);
    _cleanup_free_ char *resolved = realpath(to, NULL);
    char *found;

    while (!isempty(old) && (found = strstr(bundle.data, old))) {
        memmove(found, found + strlen(old), strlen(found + strlen(old)) + 1);
        bundle.size -= strlen(old);
    }

    if (!strstr(bundle.data, current)) {
        buffer_append_text(&bundle, endswith(bundle.data, "\n") ? "" : "\n");
        buffer_append_text(&bundle, current);
    }
    file_write(text_or(resolved, to), bundle.data, bundle.size, 0644, NULL);
}

/* The anchor goes last, because it is the record of which CA the stores have. */
static void update_system(const char *old) {
    if (!find_store()) {
        folder_make("/etc/ssl/certs", 0755, NULL);
        write_bundle(PUBLIC_ROOTS_PATH, stores[0], "");
    }
    ARRAY_FOREACH(path, stores, ELEMENTSOF(stores))
        if (path_exists(*path))
            write_bundle(*path, *path, old);

    file_write_text(ANCHOR_IN(FEDORA_ANCHORS), current, 0644, NULL);
    folder_make(DEBIAN_ANCHORS, 0755, NULL);
    file_write_text(ANCHOR_IN(DEBIAN_ANCHORS), current, 0644, NULL);
}

void trust_install(const char *authority) {
    _cleanup_free_ char *old = NULL;

    if (current && streq(current, authority))
        return;

    string_replace(&current, authority);
    old = trust_read_installed();
    if (!streq(old, current))
        update_system(old);

    file_write_text(AUTHORITY_PATH, current, 0444, NULL);
    write_bundle(text_or(find_store(), PUBLIC_ROOTS_PATH), BUNDLE_PATH, streq(old, current) ? "" : old);
}

/* An earlier command may have installed or changed the image's CAs. */
static void renew_bundle(void) {
    const char *store = find_store();
    struct stat theirs, ours;

    if (store && stat(store, &theirs) == 0 && (stat(BUNDLE_PATH, &ours) < 0 || ours.st_size != theirs.st_size))
        write_bundle(store, BUNDLE_PATH, "");
}

void trust_export(void) {
    if (!current)
        return;

    renew_bundle();
    ARRAY_FOREACH(variable, bundle_variables, ELEMENTSOF(bundle_variables))
        setenv(*variable, BUNDLE_PATH, true);
    setenv("NODE_EXTRA_CA_CERTS", AUTHORITY_PATH, true);
}
