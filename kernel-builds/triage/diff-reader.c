#include "kernel-builds/triage/diff-reader.h"

#include "kernel-builds/evidence/commits.h"
#include "kernel-builds/triage/hunk.h"
#include "lib/base/text.h"

#define NO_FILE "/dev/null"
#define PATH_LENGTH_MAX 512
#define COMMITS_PER_PATCH_MAX 8

typedef struct Reader {
    Map *diffs;
    int count;

    /* The patch being read. */
    Vector commits;
    bool is_past_names; /* ids from here on are not its own */
    Diff diff;
    char *old_path, *path;
    Hunk hunk;
} Reader;

static void reader_done(Reader *reader) {
    strings_done(&reader->commits);
    diff_done(&reader->diff);
    hunk_done(&reader->hunk);
    free(reader->old_path);
    free(reader->path);
}

/* Several patches may each be a part or a backport of one commit. Then all of their edits count. */
static void finish_patch(Reader *reader) {
    VECTOR_FOREACH(const char, commit, &reader->commits)
        ARRAY_FOREACH(edit, reader->diff.edits, reader->diff.count)
            diff_add_edit(diffs_find_or_add(reader->diffs, commit), edit->kind, edit->path, edit->function);

    reader->count += reader->commits.count > 0 && reader->diff.count > 0;
    reader->is_past_names = false;
    strings_done(&reader->commits);
    diff_done(&reader->diff);
}

/* Without its first folder, which is "a" or the like, and without the date that may follow it. */
static char *read_path(const char *text) {
    const char *slash = strchr(text, '/');

    if (startswith(text, NO_FILE) || !slash)
        slash = text - 1;
    return xstrndup(slash + 1, MIN(strcspn(slash + 1, " \t"), PATH_LENGTH_MAX));
}

static void start_file(Reader *reader, const char *text) {
    _cleanup_free_ char *new_path = read_path(text);
    bool is_new = streq(reader->old_path, NO_FILE);

    reader->is_past_names = true;
    string_replace(&reader->path, is_new ? new_path : reader->old_path);
    if (is_new)
        diff_add_edit(&reader->diff, EDIT_NEW_FILE, reader->path, "");
    else if (!endswith(reader->path, ".c") && !endswith(reader->path, ".h"))
        diff_add_edit(&reader->diff, EDIT_OTHER, reader->path, "");
    free(TAKE_PTR(reader->old_path));
}

/* git's own first line names a commit alone. In a message, that is a commit which is talked about. */
static void read_header_line(Reader *reader, const char *line) {
    const char *commit = line_names_own_commit(line);
    bool starts_patch = commit && startswith(line, "From ");
    bool is_bare = commit && startswith(line, "commit ") && isempty(commit + COMMIT_LENGTH);

    if (starts_patch || (is_bare && reader->diff.count > 0))
        finish_patch(reader);
    if (line_names_reverted_commit(line))
        reader->is_past_names = true;

    if (commit && !reader->is_past_names && !(is_bare && reader->commits.count > 0) &&
        reader->commits.count < COMMITS_PER_PATCH_MAX)
        vector_push(&reader->commits, xstrndup(commit, COMMIT_LENGTH));
}

static bool read_line(Reader *reader, const char *line) {
    if (hunk_is_open(&reader->hunk))
        return hunk_add_line(&reader->hunk, line);

    if (startswith(line, "@@ -") && reader->path)
        return hunk_start(&reader->hunk, &reader->diff, reader->path, line);

    if (startswith(line, "--- "))
        free(TAKE_VALUE(reader->old_path, read_path(line + strlen("--- "))));
    else if (startswith(line, "+++ ") && reader->old_path)
        start_file(reader, line + strlen("+++ "));
    else
        read_header_line(reader, line);
    return true;
}

int diffs_read(Map *diffs, char *text, const char *commit, Error *error) {
    _cleanup_(reader_done) Reader reader = {.diffs = diffs};
    unsigned number = 0;

    for (char *cursor = text, *line; number++, (line = text_next_line(&cursor));) {
        if (!read_line(&reader, line))
            return error_set(error, -EBADMSG, "line %u does not fit the hunk that it is in", number);
        if (reader.diff.count > DIFF_EDITS_MAX)
            return error_set(error, -EBADMSG, "it changes more than the limit of %d functions", DIFF_EDITS_MAX);
    }
    if (hunk_is_open(&reader.hunk))
        return error_set(error, -EBADMSG, "it is cut short, in a hunk of %s", text_disarm(reader.path));

    if (commit && reader.count == 0)
        strings_add(&reader.commits, commit);
    finish_patch(&reader);
    return reader.count;
}
