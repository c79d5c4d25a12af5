#include "coordinator/images/convert.h"

#include <unistd.h>

#include "coordinator/images/manifest.h"
#include "coordinator/images/writer.h"
#include "lib/base/text.h"
#include "lib/machine/image-settings.h"

static int open_source(const Conversion *conversion, Archive **ret, Error *error) {
    _cleanup_(archive_freep) Archive *archive = archive_new_reader(ARCHIVE_TAR);

    if (lseek(conversion->source_fd, 0, SEEK_SET) < 0 ||
        archive_read_open_fd(archive, conversion->source_fd, 64 * KIB) != ARCHIVE_OK)
        return error_set(error, -EINVAL, "it is neither an ext4 filesystem nor a tar");

    *ret = TAKE_PTR(archive);
    return 0;
}

static int convert_root(Conversion *conversion, const Survey *survey, Error *error) {
    _cleanup_(image_writer_done) ImageWriter writer = {0};
    _cleanup_(archive_freep) Archive *archive = NULL;
    int r;

    if (survey->settings.data && json_parse("its " IMAGE_SETTINGS_NAME, survey->settings.data, survey->settings.size,
                                            &conversion->settings, error) < 0)
        return -EINVAL;

    r = open_source(conversion, &archive, error);
    if (r < 0)
        return r;

    r = image_writer_open(&writer, conversion->image_fd, &survey->needs, conversion->size_max, error);
    if (r < 0)
        return r;

    r = image_writer_add_tar(&writer, archive, false, error);
    if (r < 0)
        return r;

    return image_writer_finish(&writer, error);
}

typedef struct Layers {
    Blobs blobs;
    ImageManifest manifest;
    Survey survey;
    uint64_t unpacked; /* by the layers that have been checked */
    Vector whiteouts[LAYERS_MAX];
    ImageWriter writer;
} Layers;

static void layers_done(Layers *layers) {
    image_writer_done(&layers->writer);
    ARRAY_FOREACH(whiteouts, layers->whiteouts, LAYERS_MAX)
        strings_done(whiteouts);
    survey_done(&layers->survey);
    image_manifest_done(&layers->manifest);
    blobs_done(&layers->blobs);
}

/* A tar's headers and padding take no room in the image, and may at most double what there is to unpack. */
static int check_layer(Layers *layers, size_t index, Error *error) {
    _cleanup_(layer_close) LayerReader reader = {.unpacked_max = 2 * layers->survey.size_max - layers->unpacked};
    Digest unpacked;
    int r;

    r = layer_open(&reader, &layers->blobs, layers->manifest.layers.items[index], error);
    if (r < 0)
        return r;

    r = survey_layer(&layers->survey, reader.tar, &layers->whiteouts[index], error);
    if (r < 0)
        return r;

    r = layer_finish(&reader, &unpacked, error);
    if (r < 0)
        return r;

    layers->unpacked += reader.unpacked;
    if (!image_manifest_expects(&layers->manifest, index, &unpacked))
        return error_set(error, -EINVAL, "it does not match its digest: it was altered or damaged");
    return 0;
}

static int add_layer(Layers *layers, size_t index, Error *error) {
    _cleanup_(layer_close) LayerReader reader = {.unpacked_max = layers->unpacked};
    int r;

    VECTOR_FOREACH(const char, path, &layers->whiteouts[index]) {
        r = image_writer_apply_whiteout(&layers->writer, path, error);
        if (r < 0)
            return r;
    }

    r = layer_open(&reader, &layers->blobs, layers->manifest.layers.items[index], error);
    if (r < 0)
        return r;

    return image_writer_add_tar(&layers->writer, reader.tar, true, error);
}

static int for_each_layer(Layers *layers, int (*act)(Layers *layers, size_t index, Error *error), Error *error) {
    size_t count = layers->manifest.layers.count;

    for (size_t i = 0; i < count; i++) {
        int r = act(layers, i, error);

        if (r < 0)
            return error_prefix(error, r == -EBADMSG ? -EINVAL : r, "layer %zu of %zu", i + 1, count);
    }
    return 0;
}

static int read_layers(const Conversion *conversion, const char *top, Layers *layers, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    int r;

    r = open_source(conversion, &archive, error);
    if (r < 0)
        return r;

    r = blobs_read(&layers->blobs, archive, top, conversion->size_max, error);
    if (r < 0)
        return r;

    r = image_manifest_read(&layers->blobs, &layers->manifest, error);
    if (r < 0)
        return r;

    return for_each_layer(layers, check_layer, error);
}

static int convert_layers(Conversion *conversion, const char *top, Error *error) {
    _cleanup_(layers_done)
        Layers layers = {.blobs.fd = conversion->scratch_fd, .survey.size_max = conversion->size_max};
    _cleanup_free_ char *settings = NULL;
    int r;

    r = read_layers(conversion, top, &layers, error);
    if (r < 0)
        return r;

    conversion->source_digest = layers.manifest.digest;
    conversion->settings = image_manifest_settings(&layers.manifest);
    settings = json_format(conversion->settings, true);
    if (strlen(settings) > IMAGE_SETTINGS_SIZE_MAX)
        return error_set(error, -EINVAL, "its environment and command come to more than the limit of %s",
                         FORMAT_SIZE(IMAGE_SETTINGS_SIZE_MAX));

    r = image_writer_open(&layers.writer, conversion->image_fd, &layers.survey.needs, conversion->size_max, error);
    if (r < 0)
        return r;

    r = for_each_layer(&layers, add_layer, error);
    if (r < 0)
        return r;

    r = image_writer_add_text(&layers.writer, IMAGE_SETTINGS_NAME, settings, error);
    if (r < 0)
        return r;

    return image_writer_finish(&layers.writer, error);
}

int image_convert(Conversion *conversion, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    _cleanup_(survey_done) Survey survey = {.size_max = conversion->size_max};
    int r;

    r = open_source(conversion, &archive, error);
    if (r < 0)
        return r;

    r = survey_tar(&survey, archive, error);
    if (r < 0)
        return r;

    if (survey.has_layers)
        return convert_layers(conversion, survey.has_layers_below_top ? survey.top : "", error);
    return convert_root(conversion, &survey, error);
}
