#include "cli/triage-local.h"

#include "kernel-builds/evidence/file-lists.h"
#include "kernel-builds/triage/by-option.h"
#include "kernel-builds/triage/feed-reader.h"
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

static int subject_from_path(const Invocation *invocation, const char *path, bool is_folder, Subject *subject) {
    Error *error = invocation->error;

    if (is_folder)
        return subject_from_build_folder(path, flag(invocation, "by-option"), subject, error);
    if (subject_from_bundle(path, subject, error) < 0)
        return error_prefix(error, -EINVAL, "cannot use %s", path);

    return 0;
}

static int read_subject(const Invocation *invocation, Subject *subject) {
    const char *bundle = option(invocation, "bundle"), *folder = option(invocation, "build-dir");
    Error *error = invocation->error;

    if (flag(invocation, "bundle") + flag(invocation, "build-dir") + flag(invocation, "version") != 1 ||
        operand(invocation, 0))
        return error_set(error, -EINVAL, "with --feed, name the kernel by one of --bundle, --build-dir and --version");
    if (flag(invocation, "compiled") != flag(invocation, "tree") ||
        (flag(invocation, "tree") && !flag(invocation, "version")))
        return error_set(error, -EINVAL, "--compiled and --tree go together, and with --version");

    if (bundle)
        return subject_from_path(invocation, bundle, false, subject);
    if (folder)
        return subject_from_path(invocation, folder, true, subject);
    return subject_from_lists(invocation, option(invocation, "version"), subject);
}

/* A bare version is taken to have the same files as the kernel that it is compared with. */
static int read_other_subject(const Invocation *invocation, const Subject *first, Subject *subject) {
    const char *name = option(invocation, "against");

    if (path_exists(name))
        return subject_from_path(invocation, name, path_is_folder(name), subject);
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

int triage_locally(Invocation *invocation, const ReportRequest *request, json_t **ret) {
    _cleanup_(feeds_done) Vector feeds = {0};
    _cleanup_(subject_done) Subject subject = {0}, other = {0};
    _cleanup_(knowledge_done) Knowledge knowledge = {0};
    _cleanup_(judgements_done) Judgements judgements = {0}, against = {0};
    ReportRequest full = *request;
    bool can_focus;
    Focus focus;
    int r;

    if (read_subject(invocation, &subject) < 0 ||
        (flag(invocation, "against") && read_other_subject(invocation, &subject, &other) < 0))
        return -EINVAL;

    /* A focused read skips the JSON of records that the version closes. That JSON is needed to list them, to filter by
     * date, and when a patch reverts a fix. */
    can_focus =
        request->listing != LIST_ALL && request->since_usec == 0 && subject.reverted.count + other.reverted.count == 0;
    focus = (Focus){.versions = {subject.version, other.version}, .count = flag(invocation, "against") ? 2 : 1};

    r = read_feeds(invocation, "kev", FEED_EXPLOITED, NULL, &feeds);
    if (r < 0)
        return r;

    r = read_feeds(invocation, "feed", FEED_ANY, can_focus ? &focus : NULL, &feeds);
    if (r < 0)
        return r;

    knowledge = knowledge_join(&feeds, NULL);
    if (knowledge.cves.count == 0)
        return error_set(invocation->error, -EINVAL, "no feed holds CVE records");

    judgements = judge_all(&knowledge, &subject);
    if (flag(invocation, "against")) {
        against = judge_all(&knowledge, &other);
        full.against = &against;
    }

    if (flag(invocation, "by-option")) {
        r = rank_options(&knowledge, &judgements, &subject, &full.options, invocation->error);
        if (r < 0)
            return r;
    }

    *ret = triage_report(&knowledge, &judgements, &full);
    return 0;
}
