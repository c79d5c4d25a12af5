#include "coordinator/images/survey.h"

#include "lib/base/archive.h"
#include "lib/base/text.h"

/* A larger manifest.json is not read, and counts as an ordinary file. */
#define LAYER_LIST_SIZE_MAX (4 * MIB)

typedef struct Survey {
    const atomic_bool *cancelled;
    ImageNeeds needs;
    char previous[PATH_MAX];

    /* A container image may be packed with the folder that holds it. */
    char top[NAME_MAX + 1];
    bool has_several_tops, has_layers_below_top;
} Survey;

static bool climbs(const char *path) {
    _cleanup_free_ char *framed = xasprintf("/%s/", path);

    return strstr(framed, "/../");
}

static int refuse_layers(Error *error) {
    return error_set(error, -EINVAL,
                     "it is a container image in layers, as `docker save`, `crane pull` or an OCI layout has it, and "
                     "not a root filesystem; make one with `docker export` or `crane export`");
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

static int check_for_layers(Survey *survey, Archive *archive, const char *name, Error *error) {
    const char *plain = text_or(startswith(name, "./"), name + strspn(name, "/"));
    const char *slash = strchr(plain, '/');
    _cleanup_free_ char *top = xstrndup(plain, strcspn(plain, "/"));

    if (isempty(top) || streq(top, "."))
        return 0;
    if (streq(plain, "repositories") || marks_layers(archive, plain))
        return refuse_layers(error);

    survey->has_several_tops |= !isempty(survey->top) && !streq(survey->top, top);
    STRING_COPY(survey->top, top);
    if (slash && !survey->has_several_tops && marks_layers(archive, slash + 1))
        survey->has_layers_below_top = true;
    return 0;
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
    return 0;
}

/* libarchive would skip them in one call, which takes minutes for a large compressed file. */
static int skip_contents(const Survey *survey, Archive *archive, Error *error) {
    const void *data;
    la_int64_t offset;
    size_t size;
    int r;

    do {
        if (survey->cancelled && *survey->cancelled)
            return error_set(error, -ECANCELED, "the import was cancelled");
        r = archive_read_data_block(archive, &data, &size, &offset);
    } while (r == ARCHIVE_OK);

    return r < ARCHIVE_WARN ? archive_damaged(archive, error) : 0;
}

static int survey_entry(Survey *survey, Archive *archive, ArchiveEntry *entry, Error *error) {
    const char *name = archive_entry_pathname(entry);
    int r;

    if (climbs(name) || climbs(text_or(archive_entry_hardlink(entry), "")))
        return error_set(error, -EINVAL, "its entry \"%.200s\" climbs out with \"..\"", name);

    r = check_for_layers(survey, archive, name, error);
    if (r < 0)
        return r;

    r = count_entry(survey, entry, error);
    if (r < 0)
        return r;

    return skip_contents(survey, archive, error);
}

int image_survey_tar(const char *tar, const atomic_bool *cancelled, ImageNeeds *ret, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    Survey survey = {.cancelled = cancelled};
    ArchiveEntry *entry;
    int r;

    if (archive_open(tar, ARCHIVE_TAR, &archive, NULL) < 0)
        return error_set(error, -EINVAL, "it is neither an ext4 filesystem nor a tar");

    while ((r = archive_next(archive, &entry, error)) > 0) {
        r = survey_entry(&survey, archive, entry, error);
        if (r < 0)
            break;
    }
    if (r < 0)
        return r == -ECANCELED ? r : -EINVAL;

    if (survey.needs.inodes == 0)
        return error_set(error, -EINVAL, "it holds no files");
    if (survey.has_layers_below_top && !survey.has_several_tops)
        return refuse_layers(error);

    *ret = survey.needs;
    return 0;
}
