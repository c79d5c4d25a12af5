#include "cli/triage-local.h"

#include "cli/remote.h"
#include "kernel-builds/evidence/file-lists.h"
#include "kernel-builds/triage/diff-source.h"
#include "kernel-builds/triage/feed-reader.h"
#include "kernel-builds/triage/wanted-diffs.h"
#include "lib/base/file.h"
#include "lib/base/http-client.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static int subject_from_lists(const Invocation *invocation, const char *version, Subject *subject) {
    Error *error = invocation->error;
    int r;

    r = subject_set_version(subject, version, error);
    if (r < 0 || !flag(invocation, "compiled"))
        return r;

    return subject_read_lists(subject, option(invocation, "tree"), option(invocation, "compiled"), error);
}

static int subject_from_path(const Invocation *invocation, const char *path, Subject *subject) {
    Error *error = invocation->error;

    if (path_is_folder(path))
        return subject_from_build_folder(path, false, subject, error);
    if (subject_from_bundle(path, subject, error) < 0)
        return error_prefix(error, -EINVAL, "cannot use %s", path);

    return 0;
}

static int read_subject(const Invocation *invocation, const LocalTriage *triage, Subject *subject) {
    const char *bundle = option(invocation, "bundle"), *folder = option(invocation, "build-dir");
    Error *error = invocation->error;

    if (flag(invocation, "bundle") + flag(invocation, "build-dir") + flag(invocation, "version") != 1 ||
        (operand(invocation, 0) && !triage->only_cve))
        return error_set(error, -EINVAL, "with --feed, name the kernel by one of --bundle, --build-dir and --version");
    if (flag(invocation, "compiled") != flag(invocation, "tree") ||
        (flag(invocation, "tree") && !flag(invocation, "version")))
        return error_set(error, -EINVAL, "--compiled and --tree go together, and with --version");

    if (folder)
        return subject_from_build_folder(folder, triage->needs_options, subject, error);
    if (bundle)
        return subject_from_path(invocation, bundle, subject);
    return subject_from_lists(invocation, option(invocation, "version"), subject);
}

/* A bare version is taken to have the same files as the kernel that it is compared with. */
static int read_other_subject(const Invocation *invocation, const Subject *first, Subject *subject) {
    const char *name = option(invocation, "against");

    if (path_exists(name))
        return subject_from_path(invocation, name, subject);
    if (subject_set_version(subject, name, NULL) < 0)
        return error_set(invocation->error, -EINVAL,
                         "with --feed, --against takes a bundle, a build folder or a version");

    subject_copy_files(subject, first);
    return 0;
}

static void feeds_done(Vector *feeds) {
    VECTOR_FOREACH(Feed, feed, feeds)
        feed_free(feed);
    vector_done(feeds);
}

static int read_feed(const char *source, FeedKind kind, const Focus *focus, Feed **ret, Error *error) {
    _cleanup_(scratch_removep) char *scratch = NULL;
    _cleanup_free_ char *download = NULL;
    int r;

    if (is_http_url(source)) {
        r = scratch_make(NULL, &scratch, error);
        if (r < 0)
            return r;

        download = path_join(scratch, "feed");
        r = http_download(&(HttpCall){.url = source}, download, FEED_SIZE_MAX, error);
        if (r < 0)
            return r;
    }

    r = feed_read_focused(text_or(download, source), kind, focus, ret, error);
    if (r < 0)
        return error_prefix(error, r, "cannot use %s", source);

    return 0;
}

static int read_feeds(const Invocation *invocation, const char *name, FeedKind kind, const Focus *focus,
                      Vector *feeds) {
    _cleanup_vector_ Vector sources = arguments_values(&invocation->arguments, name);

    VECTOR_FOREACH(const char, source, &sources) {
        _cleanup_json_ json_t *defects = NULL;
        Feed *feed;
        int r;

        r = read_feed(source, kind, focus, &feed, invocation->error);
        if (r < 0)
            return r;
        vector_push(feeds, feed);

        defects = feed_list_defects(feed);
        JSON_FOREACH(defect, defects)
            log_warning("%s", json_string_value(defect));
    }
    return 0;
}

static void rejoin(LocalTriage *triage) {
    _cleanup_vector_ Vector decisions = map_values(&triage->vex.decisions);

    knowledge_done(&triage->knowledge);
    triage->knowledge = knowledge_join(&triage->feeds, &(Notes){.decisions = decisions});
}

static void want_diffs(const LocalTriage *triage, const Subject *subject, json_t *wanted) {
    _cleanup_(judgements_done) Judgements judgements = judge_all(&triage->knowledge, subject);
    const char *cve;
    json_t *choices;
    void *next;

    list_wanted_diffs(&triage->knowledge, &judgements, wanted);
    json_object_foreach_safe(wanted, next, cve, choices) if (triage->only_cve && strcasecmp(cve, triage->only_cve) != 0)
        json_object_del(wanted, cve);
}

/* What a server gave is kept in the cache, because a commit never changes. */
static int fetch_diffs(const LocalTriage *triage, const char *location, Feed *feed, Error *error) {
    _cleanup_free_ char *cache = default_cache_folder(), *kept = path_join(cache, "diffs");
    DiffSource source = {.location = location, .kept_folder = is_http_url(location) ? kept : NULL};
    _cleanup_json_ json_t *wanted = json_object();
    int r;

    if (source.kept_folder) {
        r = folder_make(kept, 0755, error);
        if (r < 0)
            return r;
    }

    want_diffs(triage, &triage->subject, wanted);
    if (kernel_version_is_set(triage->other.version))
        want_diffs(triage, &triage->other, wanted);
    return diffs_fetch(feed, &source, wanted, error);
}

static int add_diffs(const char *given, LocalTriage *triage, Error *error) {
    const char *location = streq(given, "kernel.org") ? KERNEL_ORG_DIFFS : given;
    _cleanup_(feed_freep) Feed *feed = NULL;
    int r;

    if (is_http_url(location) || is_git_clone(location)) {
        feed = new0(Feed);
        r = fetch_diffs(triage, location, feed, error);
    } else
        r = feed_read(location, FEED_DIFFS, &feed, error);
    if (r < 0)
        return error_prefix(error, r, "cannot use %s", given);

    vector_push(&triage->feeds, TAKE_PTR(feed));
    rejoin(triage);
    return 0;
}

static int add_decisions(const char *path, LocalTriage *triage, Error *error) {
    _cleanup_json_ json_t *passed_over = json_object();

    if (vex_read(path, &triage->knowledge, &triage->subject, &triage->vex, error) < 0)
        return error_prefix(error, -EINVAL, "cannot use %s", path);

    json_object_set_new(passed_over, "warnings", json_array());
    vex_add_warnings(&triage->vex, json_at(passed_over, "warnings"));
    print_warnings(passed_over);
    rejoin(triage);
    return 0;
}

/* A focused read skips the JSON of records that the version closes, which is needed where a patch reverts a fix. */
static int read_knowledge(const Invocation *invocation, LocalTriage *triage) {
    Focus focus = {.versions = {triage->subject.version, triage->other.version},
                   .count = flag(invocation, "against") ? 2 : 1};
    bool can_focus = !triage->needs_closed_records && !flag(invocation, "vex") &&
                     triage->subject.reverted.count + triage->other.reverted.count == 0;
    int r;

    r = read_feeds(invocation, "kev", FEED_EXPLOITED, NULL, &triage->feeds);
    if (r < 0)
        return r;

    r = read_feeds(invocation, "feed", FEED_ANY, can_focus ? &focus : NULL, &triage->feeds);
    if (r < 0)
        return r;

    rejoin(triage);
    if (triage->knowledge.cves.count == 0)
        return error_set(invocation->error, -EINVAL, "no feed holds CVE records");
    return 0;
}

static bool names_kernel(const Invocation *invocation) {
    static const char *const options[] = {"bundle", "build-dir", "version", "compiled", "tree", "diffs", "vex"};

    ARRAY_FOREACH(name, options, ELEMENTSOF(options))
        if (flag(invocation, *name))
            return true;
    return false;
}

int local_triage_run(Invocation *invocation, LocalTriage *triage) {
    int r;

    if (triage->only_cve && !names_kernel(invocation))
        return read_knowledge(invocation, triage);

    if (read_subject(invocation, triage, &triage->subject) < 0 ||
        (flag(invocation, "against") && read_other_subject(invocation, &triage->subject, &triage->other) < 0))
        return -EINVAL;

    r = read_knowledge(invocation, triage);
    if (r < 0)
        return r;

    if (flag(invocation, "diffs")) {
        r = add_diffs(option(invocation, "diffs"), triage, invocation->error);
        if (r < 0)
            return r;
    }
    if (flag(invocation, "vex")) {
        r = add_decisions(option(invocation, "vex"), triage, invocation->error);
        if (r < 0)
            return r;
    }

    triage->judgements = judge_all(&triage->knowledge, &triage->subject);
    if (flag(invocation, "against")) {
        triage->against = judge_all(&triage->knowledge, &triage->other);
        judgements_note_newer(&triage->judgements, &triage->against);
    }
    return 0;
}

void local_triage_done(LocalTriage *triage) {
    judgements_done(&triage->against);
    judgements_done(&triage->judgements);
    knowledge_done(&triage->knowledge);
    vex_import_done(&triage->vex);
    subject_done(&triage->other);
    subject_done(&triage->subject);
    feeds_done(&triage->feeds);
}

int refuse_local_options(const Invocation *invocation) {
    static const Option options[] = {LOCAL_TRIAGE_OPTIONS};

    if (flag(invocation, "vex"))
        return error_set(invocation->error, -EINVAL,
                         "--vex needs --feed; `refit cve import` gives a coordinator its decisions");

    ARRAY_FOREACH(local, options, ELEMENTSOF(options))
        if (flag(invocation, local->name))
            return error_set(invocation->error, -EINVAL, "--%s needs --feed", local->name);
    return 0;
}
