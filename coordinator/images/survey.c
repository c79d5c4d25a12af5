#include "coordinator/images/survey.h"

#include "lib/base/archive.h"
#include "lib/base/text.h"
#include "lib/machine/image-settings.h"

/* A larger manifest.json is not read, and counts as an ordinary file. */
#define LAYER_LIST_SIZE_MAX (4 * MIB)

const char *tar_plain_name(const char *name) {
    return text_or(startswith(name, "./"), name + strspn(name, "/"));
}

bool is_whiteout(const char *path) {
    return startswith(basename(path), WHITEOUT_PREFIX);
}

int tar_next(Archive *archive, bool is_layer, ArchiveEntry **ret, Error *error) {
    int r;

    if (!is_layer)
        return archive_next(archive, ret, error);

    r = archive_read_next_header(archive, ret);
    if (r == ARCHIVE_EOF)
        return 0;
    return r < ARCHIVE_WARN || r == ARCHIVE_RETRY || !archive_entry_pathname(*ret) ? archive_damaged(archive, error)
                                                                                   : 1;
}

static bool climbs(const char *path) {
    _cleanup_free_ char *framed = xasprintf("/%s/", path);

    return strstr(framed, "/../");
}

/* Docker's manifest is a list of images, each with "Layers". A registry's has "layers" itself. */
static bool lists_layers(Archive *archive) {
    _cleanup_buffer_ Buffer text = {0};
    _cleanup_json_ json_t *manifest = NULL;

    if (archive_read_entry(archive, LAYER_LIST_SIZE_MAX, &text, NULL) < 0)
        return false;

    manifest = json_loadb(text.data, text.size, 0, NULL);
    return json_is_array(json_at(json_array_get(manifest, 0), "Layers")) ||
           (json_is_array(json_at(manifest, "layers")) && json_at(manifest, "schemaVersion"));
}

static bool marks_layers(Archive *archive, const char *name) {
    return streq(name, "oci-layout") || (streq(name, "manifest.json") && lists_layers(archive));
}

static void look_for_layers(Survey *survey, Archive *archive, const char *plain) {
    const char *slash = strchr(plain, '/');
    _cleanup_free_ char *top = xstrndup(plain, strcspn(plain, "/"));

    if (isempty(top) || streq(top, "."))
        return;

    survey->has_layers |= marks_layers(archive, plain);
    survey->has_several_tops |= !isempty(survey->top) && !streq(survey->top, top);
    STRING_COPY(survey->top, top);
    if (slash && !survey->has_several_tops && marks_layers(archive, slash + 1))
        survey->has_layers_below_top = true;
}

/* Each entry may need its folders made, and a block for its name, its attributes or its extents. */
static int count_entry(Survey *survey, ArchiveEntry *entry, Error *error) {
    uint64_t size = (uint64_t)MIN(MAX(archive_entry_size(entry), 0), (la_int64_t)IMAGE_SIZE_MAX);
    const char *name = archive_entry_pathname(entry);
    ImageNeeds *needs = &survey->needs;

    needs->inodes++;
    for (const char *slash = name; (slash = strchr(slash, '/')) && slash[1]; slash++)
        needs->inodes += strncmp(name, survey->previous, (size_t)(slash - name) + 1) != 0;
    STRING_COPY(survey->previous, name);
    needs->blocks += size / IMAGE_BLOCK_SIZE + 2;

    if (needs->inodes > IMAGE_ENTRIES_MAX || needs->blocks * IMAGE_BLOCK_SIZE > IMAGE_CONTENTS_SIZE_MAX)
        return error_set(error, -EINVAL, "it holds more than the limit of %d files or %s", IMAGE_ENTRIES_MAX,
                         FORMAT_SIZE(IMAGE_CONTENTS_SIZE_MAX));
    if (needs->blocks * IMAGE_BLOCK_SIZE > survey->size_max)
        return error_set(error, -EFBIG, "the image would take more than the %s that the quota for images has left",
                         FORMAT_SIZE(survey->size_max));
    return 0;
}

static int check_entry(Survey *survey, ArchiveEntry *entry, Error *error) {
    const char *name = archive_entry_pathname(entry);

    if (climbs(name) || climbs(text_or(archive_entry_hardlink(entry), "")))
        return error_set(error, -EINVAL, "its entry \"%.200s\" climbs out with \"..\"", name);
    if (strlen(name) >= PATH_MAX)
        return error_set(error, -EINVAL, "the path of its entry \"%.200s\" is too long", name);
    return count_entry(survey, entry, error);
}

int survey_tar(Survey *survey, Archive *archive, Error *error) {
    ArchiveEntry *entry;
    int r = 0;

    while (!survey->has_layers && (r = archive_next(archive, &entry, error)) > 0) {
        const char *plain = tar_plain_name(archive_entry_pathname(entry));

        r = check_entry(survey, entry, error);
        if (r < 0)
            return r;

        look_for_layers(survey, archive, plain);
        if (streq(plain, IMAGE_SETTINGS_NAME) && !survey->settings.data &&
            archive_read_entry(archive, IMAGE_SETTINGS_SIZE_MAX, &survey->settings, error) < 0)
            return error_prefix(error, -EINVAL, "cannot read its " IMAGE_SETTINGS_NAME);
    }
    if (r < 0)
        return -EINVAL;

    survey->has_layers_below_top &= !survey->has_several_tops && !survey->has_layers;
    survey->has_layers |= survey->has_layers_below_top;
    if (survey->needs.inodes == 0)
        return error_set(error, -EINVAL, "it holds no files");
    return 0;
}

int survey_layer(Survey *survey, Archive *archive, Vector *whiteouts, Error *error) {
    ArchiveEntry *entry;
    int r;

    while ((r = tar_next(archive, true, &entry, error)) > 0) {
        const char *name = archive_entry_pathname(entry), *hidden = startswith(basename(name), WHITEOUT_PREFIX);

        r = check_entry(survey, entry, error);
        if (r < 0)
            return r;

        if (hidden && (isempty(hidden) || streq(hidden, ".") || streq(hidden, "..")))
            return error_set(error, -EINVAL, "its whiteout \"%.200s\" names no file", name);
        if (!hidden)
            continue;

        survey->whiteout_bytes += strlen(name);
        if (survey->whiteout_bytes > WHITEOUT_BYTES_MAX)
            return error_set(error, -EINVAL, "the paths of its whiteouts come to more than the limit of %s",
                             FORMAT_SIZE(WHITEOUT_BYTES_MAX));
        strings_add(whiteouts, name);
    }
    return r < 0 ? -EINVAL : 0;
}

void survey_done(Survey *survey) {
    buffer_done(&survey->settings);
}
