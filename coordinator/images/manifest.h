/* Finds the layers and the settings of a container image: in what `docker save` writes, in an OCI layout, or in a
 * registry's manifest with its files beside it. */
#pragma once

#include "coordinator/images/blobs.h"
#include "lib/base/vector.h"

#define LAYERS_MAX 1000

typedef struct ImageManifest {
    Digest digest; /* of the manifest; for `docker save`, which keeps none, of the configuration */
    json_t *configuration;
    Vector layers; /* of Blob, from the lowest */
} ImageManifest;

/* -EINVAL unless there is one whole image for Linux on x86-64. */
int image_manifest_read(const Blobs *blobs, ImageManifest *manifest, Error *error);
void image_manifest_done(ImageManifest *manifest);

/* Whether this is what the image says that layer unpacks to. */
bool image_manifest_expects(const ImageManifest *manifest, size_t layer, const Digest *unpacked);

/* As lib/machine/image-settings.h has them, with the entry point and the command for people to read. */
json_t *image_manifest_settings(const ImageManifest *manifest);
