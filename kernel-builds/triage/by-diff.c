#include "kernel-builds/triage/by-diff.h"

#include "kernel-builds/evidence/functions.h"
#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/diff.h"
#include "lib/base/text.h"

/* What one edit shows, from the least alarming to the most. */
typedef enum Finding {
    FOUND_NOTHING,
    FOUND_FILE_LEFT_OUT,
    FOUND_FUNCTION_LEFT_OUT,
    FOUND_DOUBT,
    FOUND_BUILT,
} Finding;

static bool edits_function_elsewhere(const Vector *diffs, const Edit *declaration) {
    VECTOR_FOREACH(const Diff, diff, diffs)
        ARRAY_FOREACH(edit, diff->edits, diff->count)
            if (streq(edit->function, declaration->function) && endswith(edit->path, ".c") &&
                endswith(declaration->path, ".h"))
                return true;
    return false;
}

static bool edits_file(const Vector *diffs, const char *path) {
    VECTOR_FOREACH(const Diff, diff, diffs)
        ARRAY_FOREACH(edit, diff->edits, diff->count)
            if (streq(edit->path, path))
                return true;
    return false;
}

/* A Makefile or a Kconfig file may change how the files beside it are compiled. */
static bool steers_compiled_code(const Subject *subject, const char *path) {
    _cleanup_free_ char *folder = xstrndup(path, (size_t)(MAX(basename(path) - 1, path) - path));

    return (!strchr(folder, '/') && !streq(folder, "Documentation")) || startswith(path, "scripts/") ||
           startswith(path, "arch/x86/") || map_get(&subject->compiled_folders, folder);
}

/* Then what the diff's file has of it is a stub, or it has moved there since this release. */
static bool is_built_in_another_source(const Edit *edit, const Subject *subject) {
    FunctionPlace place = isempty(edit->function) ? (FunctionPlace){0} : function_find(subject, NULL, edit->function);

    return place.state == FUNCTION_BUILT && endswith(place.file, ".c");
}

/* A function that is not where the diff has it may have moved, so the whole build is searched for its name. */
static Finding judge_function(const Vector *diffs, const Edit *edit, const Subject *subject, FunctionPlace *place) {
    bool is_in_place;

    *place = function_find(subject, edit->path, edit->function);
    is_in_place = place->state != FUNCTION_NOT_FOUND;
    if (!is_in_place)
        *place = function_find(subject, NULL, edit->function);

    if (place->state == FUNCTION_BUILT)
        return FOUND_BUILT;
    if (subject->lines.count == 0 || is_built_in_another_source(edit, subject))
        return FOUND_DOUBT;
    if (edit->kind == EDIT_NEW_FUNCTION || (!is_in_place && edits_function_elsewhere(diffs, edit)))
        return FOUND_NOTHING;
    return is_in_place ? FOUND_FUNCTION_LEFT_OUT : FOUND_DOUBT;
}

static Finding judge_edit(const Vector *diffs, const Edit *edit, const Subject *subject, FunctionPlace *place) {
    FileState state = file_state(subject, edit->path);

    if (state == FILE_NO_CODE)
        return steers_compiled_code(subject, edit->path) ? FOUND_DOUBT : FOUND_NOTHING;
    if (edit->kind == EDIT_NEW_FILE && state < FILE_HEADER_USED)
        return FOUND_NOTHING;
    if (state <= FILE_FOLDER_UNUSED)
        return is_built_in_another_source(edit, subject) ? FOUND_DOUBT : FOUND_FILE_LEFT_OUT;
    return isempty(edit->function) ? FOUND_DOUBT : judge_function(diffs, edit, subject, place);
}

typedef struct Worst {
    Finding finding;
    const Diff *diff;
    const Edit *edit;
    FunctionPlace place;
} Worst;

static Worst find_worst(const Vector *diffs, const Subject *subject) {
    Worst worst = {0};

    VECTOR_FOREACH(const Diff, diff, diffs)
        ARRAY_FOREACH(edit, diff->edits, diff->count) {
            Worst this = {.diff = diff, .edit = edit};

            this.finding = judge_edit(diffs, edit, subject, &this.place);
            if (this.finding > worst.finding)
                worst = this;
        }
    return worst;
}

bool judge_by_diffs(const Advisory *advisory, const Vector *diffs, const Subject *subject, Judgement *judgement) {
    Worst worst = find_worst(diffs, subject);
    _cleanup_free_ char *what = NULL;

    if (!worst.edit || worst.finding == FOUND_DOUBT)
        return false;

    what = worst.place.file ? function_describe(worst.edit->function, worst.place) : xstrdup(worst.edit->path);
    if (worst.finding == FOUND_BUILT) {
        judgement->certainty = CERTAINTY_CONFIRMED;
        judgement_set(judgement, VERDICT_AFFECTED,
                      xasprintf("its fix, commit %.12s, changes %s, which became code; %s", worst.diff->commit, what,
                                judgement->reason));
        return true;
    }

    /* The diff may be only a part of the fix. */
    VECTOR_FOREACH(const char, path, &advisory->files)
        if (file_state(subject, path) >= FILE_HEADER_USED && !edits_file(diffs, path))
            return false;

    judgement_set(judgement, VERDICT_NOT_BUILT,
                  xasprintf("its fix, commit %.12s, changes %s, which became no code, and nothing that did; %s",
                            worst.diff->commit, what, judgement->reason));
    return true;
}
