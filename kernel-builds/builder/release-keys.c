#include "kernel-builds/builder/release-keys.h"

#include "lib/base/digest.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define KEY_SIZE_MAX (4 * MIB)
#define KEY_ID_LENGTH 16
#define KEY_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define ARMOUR_START "-----BEGIN PGP PUBLIC KEY BLOCK-----"

/* As https://www.kernel.org/signature.html lists them. */
static const char *const fingerprints[] = {
    "647F28654894E3BD457199BE38DBBDC86092693E", /* Greg Kroah-Hartman */
    "E27E5D8A3403A2EF66873BBCDEA66FF797772CDC", /* Sasha Levin */
    "ABAF11C65A2970B130ABE3C479BE3E4300411886", /* Linus Torvalds */
    "AC2B29BD34A6AFDDB3F68F35E7BFC8EC95861109", /* Ben Hutchings */
    NULL,
};

bool is_release_key(const char *fingerprint) {
    return name_lookup(fingerprints, fingerprint) >= 0;
}

static int refresh_key(const char *url, const char *path, Error *error) {
    _cleanup_(http_reply_done) HttpReply reply = {0};
    _cleanup_free_ char *folder = path_parent(path);
    int r;

    r = http_call(&(HttpCall){.url = url, .timeout_usec = KEY_TIMEOUT_USEC}, &reply, error);
    if (r < 0)
        return r;

    if (reply.status != 200)
        return error_set(error, -ENOTCONN, "%s answered with status %ld", url, reply.status);

    /* A server may answer with a page that refuses automated clients. That must not replace a good copy. */
    if (reply.body.size > KEY_SIZE_MAX || !strstr(reply.body.data, ARMOUR_START))
        return error_set(error, -ENOTCONN, "%s answered with something other than a key", url);

    r = folder_make(folder, 0755, error);
    if (r < 0)
        return r;

    return file_ensure(path, reply.body.data, reply.body.size, 0644, error);
}

/* A key that cannot be had is left out, since the release may be signed by another. */
static void add_key(const char *base_url, const char *folder, const char *fingerprint, Buffer *keyring, Error *error) {
    const char *id = fingerprint + strlen(fingerprint) - KEY_ID_LENGTH;
    _cleanup_free_ char *url = xasprintf("%s/%s.asc", base_url, id);
    _cleanup_free_ char *path = xasprintf("%s/" DIGEST_SHORT "/%s.asc", folder, digest_of(url, strlen(url)).hex, id);
    _cleanup_buffer_ Buffer key = {0};

    if (refresh_key(url, path, error) < 0)
        log_warning("%s%s", error->message, path_exists(path) ? "; using the last copy of that key" : "");
    if (file_read(path, KEY_SIZE_MAX, &key, NULL) < 0)
        return;

    buffer_append(keyring, key.data, key.size);
    buffer_append(keyring, "\n", 1);
}

int release_keys_fetch(const char *url, const char *folder, char **ret_path, Error *error) {
    _cleanup_buffer_ Buffer keyring = BUFFER(ELEMENTSOF(fingerprints) * KEY_SIZE_MAX);
    _cleanup_free_ char *path = NULL;
    int r;

    for (const char *const *fingerprint = fingerprints; *fingerprint; fingerprint++)
        add_key(url, folder, *fingerprint, &keyring, error);
    if (keyring.size == 0)
        return error_prefix(error, -ENOTCONN, "cannot get kernel.org's release keys; give them with --keyring");

    path = xasprintf("%s/release-keys-" DIGEST_SHORT ".asc", folder, digest_of(keyring.data, keyring.size).hex);
    r = file_ensure(path, keyring.data, keyring.size, 0644, error);
    if (r < 0)
        return r;

    *ret_path = TAKE_PTR(path);
    return 0;
}
