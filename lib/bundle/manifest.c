#include "lib/bundle/manifest.h"

#include "lib/base/text.h"

const char *const kernel_profile_names[] = {"default", "containers", NULL};

static int check_format(const json_t *json, Error *error) {
    uint64_t version = json_count_at(json, "format_version");

    if (!streq(json_text_at(json, "format"), MANIFEST_FORMAT) || version == 0)
        return error_set(error, -EBADMSG, "its manifest is not a Refit kernel manifest");
    if (version > MANIFEST_FORMAT_VERSION)
        return error_set(error, -EBADMSG,
                         "it has format version %" PRIu64 " and this Refit reads up to %d; upgrade Refit", version,
                         MANIFEST_FORMAT_VERSION);
    return 0;
}

/* The first key that is missing or malformed, or NULL. */
static const char *read_keys(Manifest *manifest) {
    const json_t *json = manifest->json;

    manifest->release = json_text_at(json, "release");
    manifest->architecture = json_text_at(json, "architecture");
    manifest->built_usec = json_time_at(json, "built");
    manifest->profile = (KernelProfile)MAX(name_lookup(kernel_profile_names, json_text_at(json, "profile")), 0);
    manifest->source_released_usec = json_time_at(json, "source.released");
    manifest->debian_version = json_text_at(json, "source.debian_version");

    if (kernel_version_parse(json_text_at(json, "version"), &manifest->version) < 0)
        return "version";
    if (kernel_version_parse(json_text_at(json, "source.version"), &manifest->source_version) < 0)
        return "source.version";
    if (isempty(manifest->release) || strlen(manifest->release) > 64)
        return "release";
    if (isempty(manifest->architecture) || strlen(manifest->architecture) > 64)
        return "architecture";
    if (manifest->built_usec == 0)
        return "built";
    return json_is_object(json_at(json, "files")) ? NULL : "files";
}

int manifest_parse(const char *text, size_t size, Manifest *ret, Error *error) {
    _cleanup_(manifest_done) Manifest manifest = {0};
    const char *bad_key;
    int r;

    if (json_parse("its manifest", text, size, &manifest.json, error) < 0)
        return -EBADMSG;

    r = check_format(manifest.json, error);
    if (r < 0)
        return r;

    bad_key = read_keys(&manifest);
    if (bad_key)
        return error_set(error, -EBADMSG, "its manifest has no valid \"%s\"", bad_key);

    *ret = TAKE_STRUCT(manifest);
    return 0;
}

void manifest_done(Manifest *manifest) {
    json_decref(TAKE_PTR(manifest->json));
}
