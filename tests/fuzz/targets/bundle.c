/* A kernel bundle, as a coordinator with no trusted keys reads it, and its manifest and signature alone. */
#include "lib/bundle/bundle.h"

#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL, *description = NULL, *forged = NULL;
    _cleanup_free_ char *text = xstrndup((const char *)data, size);
    _cleanup_(manifest_done) Manifest manifest = {0};
    const char *path = as_file(data, size);
    Error error;

    manifest_parse((const char *)data, size, &manifest, &error);
    signature_verify(NULL, text, BUNDLE_LABEL, "", 0, &(KeyName){0}, &error);
    promise(bundle_open(path, &(Keyring){0}, &forged, &error) < 0);

    if (bundle_open(path, NULL, &bundle, &error) >= 0) {
        promise(bundle_file(bundle, BUNDLE_VMLINUX) && bundle_open_description(path, &description, &error) >= 0);
        bundle_check_architecture(bundle, &error);
    }
    return 0;
}
