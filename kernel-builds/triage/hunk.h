/* Places the changed lines of one hunk in their functions. A line whose place is in any doubt is EDIT_OTHER. */
#pragma once

#include "kernel-builds/triage/diff.h"

typedef struct Hunk {
    Diff *diff;
    const char *path;
    unsigned long old_lines, new_lines; /* that are still to come */

    char *function; /* that the next line is in, or NULL */
    bool in_body;
    bool is_new; /* every line of it so far was added */
    bool in_macro;
} Hunk;

/* From its "@@" line. False if that is malformed. */
bool hunk_start(Hunk *hunk, Diff *diff, const char *path, const char *line);

/* False if the line cannot be part of it. */
bool hunk_add_line(Hunk *hunk, const char *line);

static inline bool hunk_is_open(const Hunk *hunk) {
    return hunk->old_lines > 0 || hunk->new_lines > 0;
}

void hunk_done(Hunk *hunk);
