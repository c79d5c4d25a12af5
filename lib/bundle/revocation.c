#include "lib/bundle/revocation.h"

#include "lib/base/digest.h"

#define REVOCATION_LABEL "refit kernel revocation v1"

char *revocation_sign(const SecretKey *key, const char *digest) {
    return signature_make(key, REVOCATION_LABEL, digest, strlen(digest));
}

int revocation_verify(const Keyring *trusted, const char *digest, const char *signature, Error *error) {
    if (!digest_is_valid(digest) || strlen(signature) > SIGNATURE_SIZE_MAX)
        return error_set(error, -EBADMSG, "it is out of bounds");
    return signature_verify(trusted, signature, REVOCATION_LABEL, digest, strlen(digest), &(KeyName){0}, error);
}
