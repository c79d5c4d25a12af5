#include "coordinator/images/manifest.h"

#include "lib/base/text.h"
#include "lib/machine/image-settings.h"

#define INDEX_DEPTH_MAX 4

static int follow_digest(const Blobs *blobs, const json_t *descriptor, const char *what, const Blob **ret,
                         Error *error) {
    const Blob *blob = blobs_find_digest(blobs, json_text_at(descriptor, "digest"));

    if (!blob)
        return error_set(error, -EINVAL, "its %s %.80s is missing, or does not match its digest", what,
                         json_text_at(descriptor, "digest"));
    *ret = blob;
    return 0;
}

static bool is_ours(const json_t *platform) {
    return streq(json_text_at(platform, "os"), "linux") && streq(json_text_at(platform, "architecture"), "amd64");
}

static int refuse_several(Error *error) {
    return error_set(error, -EINVAL, "it holds several images; save only one");
}

/* Variants for newer CPUs are passed over. One image may be listed under several tags. */
static int choose_in_index(const Blobs *blobs, const json_t *index, const Blob **ret, Error *error) {
    const json_t *chosen = NULL;

    JSON_FOREACH(entry, json_at(index, "manifests")) {
        const json_t *platform = json_at(entry, "platform");
        const char *variant = json_text_at(platform, "variant");

        if (platform && (!is_ours(platform) || !(isempty(variant) || streq(variant, "v1"))))
            continue;
        if (chosen && !streq(json_text_at(chosen, "digest"), json_text_at(entry, "digest")))
            return refuse_several(error);
        chosen = entry;
    }

    if (!chosen)
        return error_set(error, -EINVAL, "it holds no image for linux/amd64");
    return follow_digest(blobs, chosen, "manifest", ret, error);
}

static int read_registry_manifest(const Blobs *blobs, const json_t *json, ImageManifest *manifest, Error *error) {
    const Blob *blob;
    int r;

    if (!json_is_array(json_at(json, "layers")))
        return error_set(error, -EINVAL, "its manifest is neither OCI's nor version 2 of Docker's");

    JSON_FOREACH(layer, json_at(json, "layers")) {
        r = follow_digest(blobs, layer, "layer", &blob, error);
        if (r < 0)
            return r;

        vector_push(&manifest->layers, blob);
    }

    r = follow_digest(blobs, json_at(json, "config"), "configuration", &blob, error);
    if (r < 0)
        return r;

    return blob_read_json(blobs, blob, &manifest->configuration, error);
}

/* The configuration's name holds its digest, and it has those of the layers. */
static int read_saved_manifest(const Blobs *blobs, const json_t *list, ImageManifest *manifest, Error *error) {
    const json_t *image = json_array_get(list, 0);
    const Blob *blob = blobs_find_name(blobs, json_text_at(image, "Config"));

    if (json_array_size(list) > 1)
        return refuse_several(error);
    if (!blob || !strstr(json_text_at(image, "Config"), blob->digest.hex))
        return error_set(error, -EINVAL, "its configuration is missing, or does not match its digest");

    JSON_FOREACH(name, json_at(image, "Layers")) {
        const Blob *layer = blobs_find_name(blobs, text_or(json_string_value(name), ""));

        if (!layer)
            return error_set(error, -EINVAL, "its layer %.200s is missing", text_or(json_string_value(name), ""));
        vector_push(&manifest->layers, layer);
    }

    manifest->digest = blob->digest;
    return blob_read_json(blobs, blob, &manifest->configuration, error);
}

static int descend(const Blobs *blobs, const Blob *blob, ImageManifest *manifest, Error *error) {
    for (int depth = 0; depth < INDEX_DEPTH_MAX; depth++) {
        _cleanup_json_ json_t *json = NULL;
        int r;

        r = blob_read_json(blobs, blob, &json, error);
        if (r < 0)
            return r;

        manifest->digest = blob->digest;
        if (json_is_array(json))
            return read_saved_manifest(blobs, json, manifest, error);
        if (!json_at(json, "manifests"))
            return read_registry_manifest(blobs, json, manifest, error);

        r = choose_in_index(blobs, json, &blob, error);
        if (r < 0)
            return r;
    }
    return error_set(error, -EINVAL, "its indexes are nested more than %d deep", INDEX_DEPTH_MAX);
}

int image_manifest_read(const Blobs *blobs, ImageManifest *manifest, Error *error) {
    const Blob *start = blobs_find_name(blobs, "manifest.json");
    const json_t *configuration;
    int r;

    if (!start)
        start = blobs_find_name(blobs, "index.json");
    if (!start)
        return error_set(error, -EINVAL, "it has neither a manifest.json nor an index.json");

    r = descend(blobs, start, manifest, error);
    if (r < 0)
        return r;

    configuration = manifest->configuration;
    if (!is_ours(configuration))
        return error_set(error, -EINVAL, "it is for %.32s/%.32s, and sandboxes run linux/amd64",
                         json_text_at(configuration, "os"), json_text_at(configuration, "architecture"));
    if (manifest->layers.count == 0 || manifest->layers.count > LAYERS_MAX ||
        manifest->layers.count != json_array_size(json_at(configuration, "rootfs.diff_ids")))
        return error_set(error, -EINVAL, "it must have from 1 to %d layers, and as many as its configuration lists",
                         LAYERS_MAX);
    return 0;
}

void image_manifest_done(ImageManifest *manifest) {
    json_decref(manifest->configuration);
    vector_done(&manifest->layers);
}

bool image_manifest_expects(const ImageManifest *manifest, size_t layer, const Digest *unpacked) {
    const json_t *expected = json_array_get(json_at(manifest->configuration, "rootfs.diff_ids"), layer);

    return streq(text_or(startswith(text_or(json_string_value(expected), ""), "sha256:"), ""), unpacked->hex);
}

json_t *image_manifest_settings(const ImageManifest *manifest) {
    const json_t *config = json_at(manifest->configuration, "config");
    json_t *environment = json_object();

    JSON_FOREACH(item, json_at(config, "Env")) {
        const char *setting = text_or(json_string_value(item), ""), *value = strchr(setting, '=');

        if (value && value > setting)
            json_object_setn_new(environment, setting, (size_t)(value - setting), json_string(value + 1));
    }

    return JSON_OBJECT({IMAGE_ENVIRONMENT, environment}, {IMAGE_USER, json_text(json_text_at(config, "User"))},
                       {IMAGE_FOLDER, json_text(json_text_at(config, "WorkingDir"))},
                       {IMAGE_ENTRYPOINT, json_or_null(json_incref(json_at(config, "Entrypoint")))},
                       {IMAGE_COMMAND, json_or_null(json_incref(json_at(config, "Cmd")))});
}
