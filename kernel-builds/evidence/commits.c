#include "kernel-builds/evidence/commits.h"

#include "kernel-builds/evidence/ids.h"
#include "lib/base/text.h"

/* Debian's "Origin:" header ends with the commit, after the last '=', or else '/', or else ':'. */
static const char *find_origin_commit(const char *line) {
    if (!startswith(line, "Origin:"))
        return NULL;

    for (const char *separator = "=/:"; *separator; separator++) {
        const char *last = strrchr(line, *separator);

        if (last)
            return starts_with_commit(last + 1) ? last + 1 : NULL;
    }

    return NULL;
}

const char *line_names_own_commit(const char *line) {
    static const struct {
        const char *before, *after;
    } forms[] = {
        {"From ", " Mon Sep 17"},   {"commit ", " upstream"},  {"commit ", "\n"},
        {"[ Upstream commit ", ""}, {"[Upstream commit ", ""}, {"(cherry picked from commit ", ""},
        {"Git-commit: ", ""},
    };

    ARRAY_FOREACH(form, forms, ELEMENTSOF(forms)) {
        const char *commit =
            strncasecmp(line, form->before, strlen(form->before)) == 0 ? line + strlen(form->before) : "";

        if (starts_with_commit(commit) &&
            startswith(commit[COMMIT_LENGTH] ? commit + COMMIT_LENGTH : "\n", form->after))
            return commit;
    }
    return find_origin_commit(line);
}

const char *line_names_reverted_commit(const char *line) {
    const char *commit = startswith(text_or(startswith(line, "    "), line), "This reverts commit ");

    return commit && strspn(commit, "0123456789abcdef") >= SHORT_COMMIT_LENGTH ? commit : NULL;
}
