#include "node-agent/agent/sandbox/revocations.h"

#include "lib/base/digest.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/bundle/revocation.h"

#define REVOCATIONS_FOLDER "revoked"

static void add(Revocations *revocations, const char *digest) {
    char *copy = xstrdup(digest);

    map_put(&revocations->digests, copy, copy);
}

/* Signatures are not checked again, so that a revocation still holds after its key is no longer trusted. */
int revocations_load(Revocations *revocations, Error *error) {
    _cleanup_strings_ Vector names = {0};
    int r;

    r = folder_prepare(REVOCATIONS_FOLDER, error);
    if (r < 0)
        return r;

    r = folder_list(REVOCATIONS_FOLDER, &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names)
        add(revocations, name);
    return 0;
}

/* The revocation takes effect before it is saved, so that a full disk cannot delay it. */
static int take(Revocations *revocations, const Keyring *trusted, const SignedRevocation *offered, Error *error) {
    _cleanup_free_ char *path = path_join(REVOCATIONS_FOLDER, offered->kernel);

    if (!revocations_contain(revocations, offered->kernel)) {
        int r = revocation_verify(trusted, offered->kernel, offered->signature, error);

        if (r < 0)
            return r;

        log_warning("kernel " DIGEST_SHORT " is revoked", offered->kernel);
        add(revocations, offered->kernel);
    }
    return path_exists(path) ? 0 : file_write_text(path, offered->signature, 0644, error);
}

void revocations_take(Revocations *revocations, const Keyring *trusted, SignedRevocation *const *offered,
                      size_t count) {
    revocations->offered_hash = 0;
    revocations->problem = (Error){0};

    for (size_t i = 0; i < count; i++) {
        Error error;

        revocations->offered_hash ^= link_hash_message(offered[i]);
        if (take(revocations, trusted, offered[i], &error) < 0)
            error_format(&revocations->problem, -EBADMSG, false,
                         "cannot keep the revocation of kernel " DIGEST_SHORT ": %.500s", offered[i]->kernel,
                         error.message);
    }
}

bool revocations_contain(const Revocations *revocations, const char *digest) {
    return map_get(&revocations->digests, digest);
}
