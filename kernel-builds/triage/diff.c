#include "kernel-builds/triage/diff.h"

#include "lib/base/text.h"

static const char *const edit_kind_names[EDIT_KIND_COUNT + 1] = {"function", "new-function", "new-file", "other"};

void diff_add_edit(Diff *diff, EditKind kind, const char *path, const char *function) {
    ARRAY_FOREACH(edit, diff->edits, diff->count)
        if (edit->kind == kind && streq(edit->function, function) && streq(edit->path, path))
            return;

    *ARRAY_APPEND(diff->edits, diff->count) =
        (Edit){.kind = kind, .path = text_disarm(xstrdup(path)), .function = xstrdup(function)};
}

void diff_done(Diff *diff) {
    ARRAY_FOREACH(edit, diff->edits, diff->count) {
        free(edit->path);
        free(edit->function);
    }
    free(diff->edits);
    *diff = (Diff){0};
}

Diff *diffs_find_or_add(Map *diffs, const char *commit) {
    Diff *diff = map_get(diffs, commit);

    if (!diff) {
        diff = new0(Diff);
        STRING_COPY(diff->commit, commit);
        map_put(diffs, diff->commit, diff);
    }
    return diff;
}

json_t *diff_save(const Diff *diff) {
    json_t *edits = json_array();

    ARRAY_FOREACH(edit, diff->edits, diff->count)
        json_array_append_new(edits,
                              JSON_OBJECT({"kind", json_text(edit_kind_names[edit->kind])},
                                          {"path", json_text(edit->path)}, {"function", json_text(edit->function)}));
    return JSON_OBJECT({"commit", json_text(diff->commit)}, {"edits", edits});
}

void diff_load(Map *diffs, const json_t *saved) {
    Diff *diff = diffs_find_or_add(diffs, json_text_at(saved, "commit"));

    JSON_FOREACH(edit, json_at(saved, "edits")) {
        int kind = name_lookup(edit_kind_names, json_text_at(edit, "kind"));

        diff_add_edit(diff, kind < 0 ? EDIT_OTHER : (EditKind)kind, json_text_at(edit, "path"),
                      json_text_at(edit, "function"));
    }
}

void diffs_done(Map *diffs) {
    MAP_FOREACH(Diff, diff, diffs)
        diff_done(diff);
    map_free_values(diffs);
}
