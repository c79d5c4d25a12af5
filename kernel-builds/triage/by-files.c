#include "kernel-builds/triage/by-files.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

static bool is_header(const char *path) {
    return endswith(path, ".h");
}

static bool is_code(const char *path) {
    return is_header(path) || endswith(path, ".c") || endswith(path, ".S") || endswith(path, ".rs");
}

bool is_in_new_folder_of_our_processor(const Subject *subject, const char *path) {
    _cleanup_free_ char *folder = path_parent(path);

    return startswith(path, "arch/x86/") && !startswith(path, "arch/x86/kvm/") && !map_get(&subject->folders, folder);
}

/* A record has mainline's paths, and files move, so a path that this tree lacks proves nothing. Go by the nearest
 * folder that the tree does have. */
static FileState classify_missing_file(const Subject *subject, const char *path) {
    _cleanup_free_ char *folder = xstrdup(path);

    if (is_in_new_folder_of_our_processor(subject, path))
        return FILE_MAY_HAVE_MOVED;

    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (map_get(&subject->folders, folder))
            return map_get(&subject->compiled_folders, folder) ? FILE_MAY_HAVE_MOVED : FILE_FOLDER_UNUSED;
    }
    return FILE_MAY_HAVE_MOVED;
}

static bool needs_option(const Subject *subject, const char *path, const char *option) {
    _cleanup_free_ char *conditions = xasprintf(" %s ", text_or(map_get(&subject->conditions, path), ""));
    _cleanup_free_ char *word = xasprintf(" %s ", option);

    return strstr(conditions, word);
}

FileState file_state(const Subject *subject, const char *path) {
    if (map_get(&subject->compiled, path))
        return is_header(path) ? FILE_HEADER_USED : FILE_COMPILED;
    if (!is_code(path))
        return FILE_NO_CODE;
    return map_get(&subject->tree, path) ? FILE_NOT_COMPILED : classify_missing_file(subject, path);
}

static void set_verdict(Judgement *judgement, Verdict verdict, const char *file, const char *finding) {
    judgement_set(judgement, verdict, xasprintf("%s%s; %s", file, finding, judgement->reason));
}

void judge_by_files(const Advisory *advisory, const Subject *subject, Judgement *judgement) {
    const char *first[FILE_STATE_COUNT] = {0};
    bool only_headers = true;

    VECTOR_FOREACH(const char, path, &advisory->files) {
        FileState state = file_state(subject, path);

        if (!first[state])
            first[state] = path;
        only_headers &= is_header(path) || state == FILE_NO_CODE;
    }

    if (first[FILE_COMPILED])
        set_verdict(judgement, VERDICT_AFFECTED, first[FILE_COMPILED], " is compiled");
    else if (first[FILE_HEADER_USED] && only_headers)
        set_verdict(judgement, VERDICT_AFFECTED, first[FILE_HEADER_USED], " is included");
    else if (first[FILE_HEADER_USED])
        set_verdict(judgement, VERDICT_REVIEW, first[FILE_HEADER_USED],
                    " is included, but no listed source file is compiled");
    else if (first[FILE_MAY_HAVE_MOVED])
        set_verdict(judgement, VERDICT_REVIEW, first[FILE_MAY_HAVE_MOVED],
                    " is not in this tree, and its code may be in a compiled file nearby");
    else if (first[FILE_NOT_COMPILED])
        set_verdict(judgement, VERDICT_NOT_BUILT, first[FILE_NOT_COMPILED],
                    advisory->files.count > 1 ? " is not compiled, nor is any other listed file" : " is not compiled");
    else if (first[FILE_FOLDER_UNUSED])
        set_verdict(judgement, VERDICT_NOT_BUILT, first[FILE_FOLDER_UNUSED],
                    " is not in this tree, and nothing is compiled in the nearest folder that is");
    else
        set_verdict(judgement, VERDICT_REVIEW, "", "its record lists no source file");
}

bool is_left_out_without(const Advisory *advisory, const Subject *subject, const char *option) {
    VECTOR_FOREACH(const char, path, &advisory->files)
        if (file_state(subject, path) > FILE_FOLDER_UNUSED && !needs_option(subject, path, option))
            return false;
    return true;
}
