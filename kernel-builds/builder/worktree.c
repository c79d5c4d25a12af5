#include "kernel-builds/builder/worktree.h"

#include "lib/base/file.h"
#include "lib/base/log.h"

/* Holds the source's description, and exists only while the tree is unpatched. */
#define MARKER "pristine.json"

static int mark_pristine(const Worktree *worktree, Error *error) {
    _cleanup_free_ char *marker = path_join(worktree->folder, MARKER),
                        *text = json_format(worktree->source_description, true);

    return file_write_text(marker, text, 0644, error);
}

static int unpack_afresh(Worktree *worktree, const Source *source, Error *error) {
    int r;

    log_info("Unpacking %s", basename(source->path));
    r = path_remove(worktree->folder, error);
    if (r < 0)
        return r;

    r = folder_make(worktree->folder, 0755, error);
    if (r < 0)
        return r;

    r = source_unpack(source, worktree->tree, &worktree->source_description, error);
    if (r < 0)
        return r;

    return mark_pristine(worktree, error);
}

int worktree_open(const char *folder, const Source *source, Worktree *ret, Error *error) {
    _cleanup_(worktree_done) Worktree worktree = {.folder = xstrdup(folder), .tree = path_join(folder, "linux")};
    _cleanup_free_ char *marker = path_join(folder, MARKER);

    if (json_read_file(marker, MIB, &worktree.source_description, NULL) < 0) {
        int r;

        r = unpack_afresh(&worktree, source, error);
        if (r < 0)
            return r;
    }

    *ret = TAKE_STRUCT(worktree);
    return 0;
}

/* 1 if the tree had the patch already, and 0 if it was applied. */
static int apply_unless_merged(const Series *series, const Patch *patch, const char *tree, Error *error) {
    if (series->drops_merged) {
        int r = patch_is_merged(patch, tree, error);

        if (r != 0)
            return r;
    }

    return patch_apply(patch, tree, false, error);
}

int worktree_patch(Worktree *worktree, const Series *series, Error *error) {
    _cleanup_free_ char *marker = path_join(worktree->folder, MARKER);
    int r;

    if (series->count == 0)
        return 0;

    r = path_remove(marker, error);
    if (r < 0)
        return r;

    worktree->series = series;
    for (; worktree->applied < series->count; worktree->applied++) {
        const Patch *patch = &series->patches[worktree->applied];

        r = apply_unless_merged(series, patch, worktree->tree, error);
        worktree->is_merged[worktree->applied] = r > 0;
        if (r < 0) {
            /* Any failure but a patch that does not apply may have left half a patch behind. Then nothing is taken off
             * again, so the tree stays marked as unusable. */
            worktree->series = r == -EINVAL ? series : NULL;
            return r;
        }
    }
    return 0;
}

void worktree_done(Worktree *worktree) {
    if (worktree->series) {
        while (worktree->applied > 0 &&
               (worktree->is_merged[worktree->applied - 1] ||
                patch_apply(&worktree->series->patches[worktree->applied - 1], worktree->tree, true, NULL) >= 0))
            worktree->applied--;
        if (worktree->applied == 0)
            mark_pristine(worktree, NULL);
    }

    free(worktree->folder);
    free(worktree->tree);
    json_decref(worktree->source_description);
    *worktree = (Worktree){0};
}
