#include "kernel-builds/triage/by-files.h"

#include "lib/base/text.h"

/* What one listed file shows, from the least alarming to the most. */
typedef enum Sign {
    SIGN_NOTHING,        /* documentation, tests and the like */
    SIGN_NOT_COMPILED,   /* code that this tree has, and this build left out */
    SIGN_FOLDER_UNUSED,  /* not in this tree, and nothing is compiled where it would be */
    SIGN_MAY_HAVE_MOVED, /* not in this tree, and its code may be in a compiled file */
    SIGN_HEADER_USED,
    SIGN_COMPILED,
    SIGN_COUNT,
} Sign;

static bool is_header(const char *path) {
    return endswith(path, ".h");
}

static bool is_code(const char *path) {
    return is_header(path) || endswith(path, ".c") || endswith(path, ".S") || endswith(path, ".rs");
}

/* A record has mainline's paths, and files move, so a path that this tree lacks proves nothing. Go by the nearest
 * folder that the tree does have. */
static Sign classify_missing_file(const Subject *subject, const char *path) {
    _cleanup_free_ char *folder = xstrdup(path);

    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (map_get(&subject->folders, folder))
            return map_get(&subject->compiled_folders, folder) ? SIGN_MAY_HAVE_MOVED : SIGN_FOLDER_UNUSED;
    }
    return SIGN_MAY_HAVE_MOVED;
}

static bool needs_option(const Subject *subject, const char *path, const char *option) {
    _cleanup_free_ char *conditions = xasprintf(" %s ", text_or(map_get(&subject->conditions, path), ""));
    _cleanup_free_ char *word = xasprintf(" %s ", option);

    return strstr(conditions, word);
}

static Sign classify_file(const Subject *subject, const char *path) {
    if (map_get(&subject->compiled, path))
        return is_header(path) ? SIGN_HEADER_USED : SIGN_COMPILED;
    if (!is_code(path))
        return SIGN_NOTHING;
    return map_get(&subject->tree, path) ? SIGN_NOT_COMPILED : classify_missing_file(subject, path);
}

static void set_verdict(Judgement *judgement, Verdict verdict, const char *file, const char *finding) {
    judgement_set(judgement, verdict, xasprintf("%s%s; %s", file, finding, judgement->reason));
}

void judge_by_files(const Advisory *advisory, const Subject *subject, Judgement *judgement) {
    const char *first[SIGN_COUNT] = {0};
    bool only_headers = true;

    VECTOR_FOREACH(const char, path, &advisory->files) {
        Sign sign = classify_file(subject, path);

        if (!first[sign])
            first[sign] = path;
        only_headers &= is_header(path) || sign == SIGN_NOTHING;
    }

    if (first[SIGN_COMPILED])
        set_verdict(judgement, VERDICT_AFFECTED, first[SIGN_COMPILED], " is compiled");
    else if (first[SIGN_HEADER_USED] && only_headers)
        set_verdict(judgement, VERDICT_AFFECTED, first[SIGN_HEADER_USED], " is included");
    else if (first[SIGN_HEADER_USED])
        set_verdict(judgement, VERDICT_REVIEW, first[SIGN_HEADER_USED],
                    " is included, but no listed source file is compiled");
    else if (first[SIGN_MAY_HAVE_MOVED])
        set_verdict(judgement, VERDICT_REVIEW, first[SIGN_MAY_HAVE_MOVED],
                    " is not in this tree, and its code may be in a compiled file nearby");
    else if (first[SIGN_NOT_COMPILED])
        set_verdict(judgement, VERDICT_NOT_BUILT, first[SIGN_NOT_COMPILED],
                    advisory->files.count > 1 ? " is not compiled, nor is any other listed file" : " is not compiled");
    else if (first[SIGN_FOLDER_UNUSED])
        set_verdict(judgement, VERDICT_NOT_BUILT, first[SIGN_FOLDER_UNUSED],
                    " is not in this tree, and nothing is compiled in the nearest folder that is");
    else
        set_verdict(judgement, VERDICT_REVIEW, "", "its record lists no source file");
}

bool is_left_out_without(const Advisory *advisory, const Subject *subject, const char *option) {
    VECTOR_FOREACH(const char, path, &advisory->files)
        if (classify_file(subject, path) > SIGN_FOLDER_UNUSED && !needs_option(subject, path, option))
            return false;
    return true;
}
