#include "kernel-builds/builder/openpgp.h"

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define GPG(home, ...) ARGV("gpg", "--batch", "--quiet", "--no-autostart", "--homedir", (home), __VA_ARGS__)

/* gpg exits with 0 for a revoked or expired key too. Only GOODSIG rules those out, and only for its own
 * signature: a file may hold several. */
static int read_signer(const char *status_path, char **ret, Error *error) {
    _cleanup_free_ char *status = NULL;
    const char *signer = NULL;
    bool good = false;
    int r;

    r = file_read_text(status_path, MIB, &status, error);
    if (r < 0)
        return r;

    for (char *cursor = status, *line; (line = text_next_line(&cursor));) {
        if (startswith(line, "[GNUPG:] NEWSIG"))
            good = false;
        if (startswith(line, "[GNUPG:] GOODSIG "))
            good = true;
        if (startswith(line, "[GNUPG:] VALIDSIG ") && good)
            signer = strrchr(line, ' ') + 1;
    }
    if (!signer)
        return error_set(error, -EKEYREJECTED, "its signature was made with a key that has expired or was revoked");

    *ret = xstrdup(signer);
    return 0;
}

int openpgp_verify(const char *keyring, const char *signature, const char *file, char **ret_signer, Error *error) {
    _cleanup_(scratch_removep) char *home = NULL;
    _cleanup_free_ char *status = NULL;
    int r;

    r = scratch_make(NULL, &home, error);
    if (r < 0)
        return r;

    r = process_run(&(Process){.argv = GPG(home, "--import", "--", keyring)}, error);
    if (r < 0)
        return error_prefix(error, r, "cannot read the keys in %s", keyring);

    status = path_join(home, "status");
    r = process_run(&(Process){.argv = GPG(home, "--status-file", status, "--verify", "--", signature, file)}, error);
    if (r < 0)
        return error_prefix(error, r, "its signature is not good");

    return read_signer(status, ret_signer, error);
}
