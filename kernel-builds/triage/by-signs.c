#include "kernel-builds/triage/by-signs.h"

#include "kernel-builds/evidence/functions.h"
#include "kernel-builds/triage/by-files.h"
#include "kernel-builds/triage/features.h"
#include "kernel-builds/triage/record-text.h"
#include "kernel-builds/triage/subsystem.h"
#include "lib/base/text.h"

/* What the functions that a text names show, of those that a listed file defines. */
typedef struct Named {
    const char *name; /* of the most alarming */
    FunctionPlace place;
} Named;

static Named find_in_listed_files(const Vector *names, const Advisory *advisory, const Subject *subject) {
    Named worst = {0};

    VECTOR_FOREACH(const char, path, &advisory->files)
        VECTOR_FOREACH(const char, name, names) {
            FunctionPlace place = function_find(subject, path, name);

            if (place.state > worst.place.state)
                worst = (Named){.name = name, .place = place};
        }
    return worst;
}

/* A function that only a header has may be the stub of one that is left out. */
static Named find_built_elsewhere(const Vector *names, const Subject *subject) {
    VECTOR_FOREACH(const char, name, names) {
        FunctionPlace place = function_find(subject, NULL, name);

        if (place.state == FUNCTION_BUILT && endswith(place.file, ".c"))
            return (Named){.name = name, .place = place};
    }
    return (Named){0};
}

/* The first sign: none of the listed source files is compiled. `ret_path` is one of them. */
static char *find_files_left_out(const Advisory *advisory, const Subject *subject, const char **ret_path) {
    _cleanup_free_ char *evidence = NULL;

    VECTOR_FOREACH(const char, path, &advisory->files) {
        FileState state = file_state(subject, path);
        _cleanup_free_ char *trace = state == FILE_MAY_HAVE_MOVED ? trace_missing_file(subject, path) : NULL;

        if (state == FILE_COMPILED || (state == FILE_MAY_HAVE_MOVED && !trace && !endswith(path, ".h")))
            return NULL;
        if (evidence || state == FILE_NO_CODE || (endswith(path, ".h") && !trace))
            continue;

        evidence = trace ? TAKE_PTR(trace) : xasprintf("%s is not compiled, nor is any other listed source file", path);
        *ret_path = path;
    }
    return TAKE_PTR(evidence);
}

static bool lists_nothing_compiled(const Advisory *advisory, const Subject *subject) {
    VECTOR_FOREACH(const char, path, &advisory->files) {
        FileState state = file_state(subject, path);
        _cleanup_free_ char *trace = state == FILE_MAY_HAVE_MOVED ? trace_missing_file(subject, path) : NULL;

        if (state >= FILE_MAY_HAVE_MOVED && !trace)
            return false;
    }
    return true;
}

typedef struct Signs {
    Vector evidence;
    unsigned count;
} Signs;

static void signs_done(Signs *signs) {
    strings_done(&signs->evidence);
}

/* Takes `evidence`. False if that is NULL. */
static bool add_signs(Signs *signs, unsigned count, char *evidence) {
    if (!evidence)
        return false;

    vector_push(&signs->evidence, evidence);
    signs->count += count;
    return true;
}

/* The title counts once, in however many ways it names what is absent. `left_out` may be NULL. */
static void add_subsystem_signs(Signs *signs, const Advisory *advisory, const Subject *subject, const char *left_out) {
    const Feature *feature = title_names_absent_feature(advisory, subject);

    if (feature && list_contains(text_or(advisory->features, ""), feature->option)) {
        add_signs(
            signs, 2,
            xasprintf("its title names %s, its text bears that out, and %s is off", feature->name, feature->option));
        return;
    }
    if (!left_out && add_signs(signs, 2, title_names_listed_file(advisory, subject)))
        return;
    if (!add_signs(signs, 1, title_names_absent_subsystem(advisory, subject)) && left_out)
        add_signs(signs, 1, title_names_folder_of(advisory, subject, left_out));
}

static bool lists_compiled_source(const Advisory *advisory, const Subject *subject) {
    VECTOR_FOREACH(const char, path, &advisory->files)
        if (file_state(subject, path) == FILE_COMPILED)
            return true;
    return false;
}

/* `has_caller` says that the fix also touches built code, which may be the first to call a header's function. */
static void add_function_signs(Signs *signs, Named in_title, Named in_text, bool has_caller) {
    Named named = in_title.place.state == FUNCTION_LEFT_OUT ? in_title : in_text;
    _cleanup_free_ char *function = NULL;

    if (named.place.state != FUNCTION_LEFT_OUT)
        return;

    function = function_describe(named.name, named.place);

    if (in_title.place.state == FUNCTION_LEFT_OUT)
        add_signs(signs, has_caller && endswith(named.place.file, ".h") ? 1 : 2,
                  xasprintf("its title names %s, in a listed file, which became no code", function));
    else
        add_signs(
            signs, 1,
            xasprintf("of the listed files' functions that its text names, such as %s, none became code", function));
}

static Signs find_signs(const Advisory *advisory, const Subject *subject, Named in_title, Named in_text) {
    const char *left_out = NULL;
    Signs signs = {0};

    if (!add_signs(&signs, 1, find_files_left_out(advisory, subject, &left_out)))
        left_out = NULL;
    else if (lists_nothing_compiled(advisory, subject))
        add_signs(&signs, 1, xstrdup("no listed file is compiled or included"));

    add_subsystem_signs(&signs, advisory, subject, left_out);
    add_function_signs(&signs, in_title, in_text,
                       in_text.place.state == FUNCTION_BUILT || lists_compiled_source(advisory, subject));
    return signs;
}

static void confirm(Named named, Judgement *judgement) {
    _cleanup_free_ char *function = function_describe(named.name, named.place);

    judgement->certainty = CERTAINTY_CONFIRMED;
    judgement_set(judgement, VERDICT_AFFECTED,
                  xasprintf("its title names %s, which became code; %s", function, judgement->reason));
}

void judge_by_signs(const Advisory *advisory, const Subject *subject, Judgement *judgement) {
    _cleanup_strings_ Vector title_names = list_code_names(text_or(advisory->title, ""));
    _cleanup_strings_ Vector text_names = list_split(text_or(advisory->names, ""));
    Named in_title = find_in_listed_files(&title_names, advisory, subject);
    Named in_text =
        in_title.place.state == FUNCTION_BUILT ? in_title : find_in_listed_files(&text_names, advisory, subject);
    _cleanup_(signs_done) Signs signs = find_signs(advisory, subject, in_title, in_text);
    _cleanup_free_ char *evidence = NULL;
    if (in_title.place.state == FUNCTION_BUILT && signs.count == 0)
        confirm(in_title, judgement);
    if (signs.count == 0)
        return;

    evidence = strings_join(&signs.evidence, "; ");
    if (signs.count >= 2 && in_title.place.state != FUNCTION_BUILT &&
        !find_built_elsewhere(&title_names, subject).name) {
        judgement_set(judgement, VERDICT_NOT_BUILT, xasprintf("two signs agree: %s", evidence));
        return;
    }

    judgement->certainty = CERTAINTY_DOUBTFUL;
    judgement_set(judgement, judgement->verdict,
                  xasprintf("%s; it may be absent, because %s", judgement->reason, evidence));
}
