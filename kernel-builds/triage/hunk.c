#include "kernel-builds/triage/hunk.h"

#include <ctype.h>

#include "kernel-builds/evidence/definitions.h"
#include "lib/base/text.h"

/* Reads " -12,7" or " +12", and returns what follows, or NULL. */
static const char *read_length(const char *text, const char *sign, unsigned long *ret) {
    const char *start = text ? startswith(text, sign) : NULL;
    char *end;

    if (!start || !isdigit((unsigned char)*start))
        return NULL;

    start += strspn(start, "0123456789");
    if (*start != ',') {
        *ret = 1;
        return start;
    }

    *ret = strtoul(start + 1, &end, 10);
    return end;
}

/* After the numbers stands the last line before the hunk that starts with a letter. */
bool hunk_start(Hunk *hunk, Diff *diff, const char *path, const char *line) {
    const char *heading;

    hunk_done(hunk);
    *hunk = (Hunk){.diff = diff, .path = path, .in_body = true};
    heading = read_length(read_length(line, "@@ -", &hunk->old_lines), " +", &hunk->new_lines);
    if (!heading || !startswith(heading, " @@"))
        return false;

    heading += strspn(heading, " @");
    if (!strpbrk(heading, ";}"))
        hunk->function = definition_name(heading);
    return true;
}

static void enter_function(Hunk *hunk, char *name, bool is_added) {
    free(hunk->function);
    hunk->function = name;
    hunk->in_body = false;
    hunk->is_new = name && is_added;
}

static void note_change(const Hunk *hunk) {
    if (hunk->function)
        diff_add_edit(hunk->diff, hunk->is_new ? EDIT_NEW_FUNCTION : EDIT_FUNCTION, hunk->path, hunk->function);
    else
        diff_add_edit(hunk->diff, EDIT_OTHER, hunk->path, "");
}

static bool is_label(const char *text) {
    return text[strspn(text, IDENTIFIER_CHARACTERS)] == ':';
}

/* Inside a function, a comment starts with a tab. */
static bool is_outer_comment(const char *text) {
    const char *end = strstr(text, "*/");

    if (end && !consists_of(end + strlen("*/"), " \t"))
        return false;
    return startswith(text, "/*") || startswith(text, "//") || startswith(text, " * ") || streq(text, " *") ||
           startswith(text, " */");
}

static bool has_no_effect(char sign, const char *text) {
    return consists_of(text, " \t") || is_outer_comment(text) || (sign != '-' && startswith(text, "#include")) ||
           startswith(text, "EXPORT_SYMBOL");
}

/* The heading's function may have ended before the hunk, so a directive is never taken to be inside it. */
static void place_line(Hunk *hunk, char sign, const char *text) {
    bool is_directive = hunk->in_macro || text[0] == '#';

    hunk->in_macro = endswith(text, "\\");
    if (has_no_effect(sign, text))
        return;

    if (is_directive || hunk->in_macro) {
        if (sign != ' ' && !(sign == '+' && hunk->is_new))
            diff_add_edit(hunk->diff, EDIT_OTHER, hunk->path, "");
        return;
    }

    if ((isalpha((unsigned char)text[0]) || text[0] == '_') && !is_label(text))
        enter_function(hunk, definition_name(text), sign == '+');

    /* What looked new is the start of a function that was there before, or is no function. */
    if (hunk->is_new && (sign != '+' || (!hunk->in_body && !strchr(text, '{') && strpbrk(text, ";=")))) {
        hunk->is_new = false;
        note_change(hunk);
    } else if (sign != ' ')
        note_change(hunk);

    if (text[0] == '}' || (!hunk->in_body && strpbrk(text, ";=}")))
        enter_function(hunk, NULL, false);
    else if (strchr(text, '{'))
        hunk->in_body = true;
}

bool hunk_add_line(Hunk *hunk, const char *line) {
    /* An editor may have taken the space off an empty line of context. */
    const char *marked = isempty(line) ? " " : line;
    bool is_old = marked[0] == ' ' || marked[0] == '-', is_new = marked[0] == ' ' || marked[0] == '+';

    if (marked[0] == '\\')
        return true;
    if ((!is_old && !is_new) || (is_old && hunk->old_lines == 0) || (is_new && hunk->new_lines == 0))
        return false;

    hunk->old_lines -= is_old;
    hunk->new_lines -= is_new;
    place_line(hunk, marked[0], marked + 1);
    return true;
}

void hunk_done(Hunk *hunk) {
    free(TAKE_PTR(hunk->function));
}
