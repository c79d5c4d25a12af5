#include "kernel-builds/builder/patch.h"

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

int series_add_patch(Series *series, const char *path, Error *error) {
    Buffer contents;

    if (series->count == PATCHES_MAX)
        return error_set(error, -EINVAL, "more than the limit of %d patches", PATCHES_MAX);
    if (file_read(path, PATCH_SIZE_MAX, &contents, error) < 0)
        return -EINVAL;

    *ARRAY_APPEND(series->patches, series->count) =
        (Patch){.name = text_disarm(xstrdup(basename(path))), .contents = contents};
    return 0;
}

int series_add_list(Series *series, const char *path, Error *error) {
    _cleanup_free_ char *text = NULL;
    unsigned number = 0;

    if (file_read_text(path, SERIES_SIZE_MAX, &text, error) < 0)
        return -EINVAL;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        _cleanup_free_ char *patch = NULL;
        int r;

        *strchrnul(line, '#') = '\0';
        line = text_strip(line);
        if (endswith(line, " -p1"))
            line[strlen(line) - strlen(" -p1")] = '\0';
        if (isempty(line))
            continue;

        patch = path_beside(path, text_strip(line));
        r = series_add_patch(series, patch, error);
        if (r < 0)
            return error_prefix(error, r, "%s:%u", path, number);
    }
    return 0;
}

enum {
    PATCH_REVERSE = BIT(0),
    PATCH_DRY_RUN = BIT(1),
};

static int run_patch(const Patch *patch, const char *tree, unsigned flags, Error *error) {
    _cleanup_(scratch_removep) char *scratch = NULL;
    _cleanup_free_ char *input = NULL;
    int r;

    r = scratch_make(NULL, &scratch, error);
    if (r < 0)
        return r;

    input = path_join(scratch, "patch");
    r = file_write(input, patch->contents.data, patch->contents.size, 0600, error);
    if (r < 0)
        return r;

    return process_run(
        &(Process){
            .argv = ARGV("patch", "--strip=1", "--fuzz=0", "--force", "--no-backup-if-mismatch", "--input", input,
                         flags & PATCH_REVERSE ? "--reverse" : "--forward", flags & PATCH_DRY_RUN ? "--dry-run" : NULL),
            .folder = tree,
        },
        error);
}

int patch_apply(const Patch *patch, const char *tree, bool reverse, Error *error) {
    unsigned flags = reverse ? PATCH_REVERSE : 0;
    int r;

    r = run_patch(patch, tree, flags | PATCH_DRY_RUN, error);
    if (r < 0)
        return error_prefix(error, r == -EPROTO ? -EINVAL : r, "%s does not apply", patch->name);

    return run_patch(patch, tree, flags, error);
}

int patch_is_merged(const Patch *patch, const char *tree, Error *error) {
    int r;

    /* process_run() gives -EPROTO when `patch` ran and refused. */
    r = run_patch(patch, tree, PATCH_REVERSE | PATCH_DRY_RUN, error);
    if (r == -EPROTO)
        return 0;
    if (r < 0)
        return r;

    r = run_patch(patch, tree, PATCH_DRY_RUN, error);
    if (r == -EPROTO)
        return 1;
    if (r < 0)
        return r;

    return error_set(error, -EINVAL, "%s applies both ways, so the source may have it already; give it more context",
                     patch->name);
}

void series_done(Series *series) {
    for (size_t i = 0; i < series->count; i++) {
        free(series->patches[i].name);
        buffer_done(&series->patches[i].contents);
    }
    free(series->patches);
    *series = (Series){0};
}
