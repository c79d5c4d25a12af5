/* refit triage: on a coordinator's feeds and kernels, or on files with no server. */
#include "cli/remote.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "kernel-builds/triage/report.h"

static int subject_from_lists(const Invocation *invocation, Subject *subject) {
    _cleanup_free_ char *tree = NULL, *compiled = NULL;
    Error *error = invocation->error;
    int r;

    if (kernel_version_parse_release(option(invocation, "version"), &subject->version) < 0)
        return error_set(error, -EINVAL, "--version must be a kernel version such as 6.1.170");
    if (!flag(invocation, "compiled"))
        return 0;

    r = file_read_text(option(invocation, "tree"), FILE_LIST_SIZE_MAX, &tree, error);
    if (r >= 0)
        r = file_read_text(option(invocation, "compiled"), FILE_LIST_SIZE_MAX, &compiled, error);
    return r < 0 ? r : subject_set_files(subject, TAKE_PTR(tree), TAKE_PTR(compiled), error);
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

    if (bundle && subject_from_bundle(bundle, subject, error) < 0)
        return error_prefix(error, -EINVAL, "cannot use %s", bundle);
    if (folder && subject_from_build_folder(folder, subject, error) < 0)
        return -EINVAL;
    return !bundle && !folder && subject_from_lists(invocation, subject) < 0 ? -EINVAL : 0;
}

static void feeds_done(Vector *feeds) {
    VECTOR_FOREACH(Feed, feed, feeds)
        feed_free(feed);
    vector_done(feeds);
}

static int read_feeds(const Invocation *invocation, Vector *feeds) {
    _cleanup_vector_ Vector paths = arguments_values(&invocation->arguments, "feed");

    VECTOR_FOREACH(const char, path, &paths) {
        _cleanup_json_ json_t *defects = NULL;
        Feed *feed;
        int r;

        r = feed_read(path, FEED_ANY, &feed, invocation->error);
        if (r < 0)
            return error_prefix(invocation->error, r, "cannot use %s", path);
        vector_push(feeds, feed);

        defects = feed_list_defects(feed);
        JSON_FOREACH(defect, defects)
            log_warning("%s", json_string_value(defect));
    }
    return 0;
}

static int triage_here(const Invocation *invocation, json_t **ret) {
    _cleanup_(feeds_done) Vector feeds = {0};
    _cleanup_(subject_done) Subject subject = {0};
    _cleanup_(knowledge_done) Knowledge knowledge = {0};
    _cleanup_(judgements_done) Judgements judgements = {0};
    int r;

    r = read_subject(invocation, &subject);
    if (r >= 0)
        r = read_feeds(invocation, &feeds);
    if (r < 0)
        return r;

    knowledge = knowledge_join(&feeds);
    if (knowledge.cves.count == 0)
        return error_set(invocation->error, -EINVAL, "the feed holds no CVE");

    judgements = judge_all(&knowledge, &subject);
    *ret = triage_report(&knowledge, &judgements, flag(invocation, "all"));
    return 0;
}

static int find_current_kernel(Invocation *invocation, char **ret) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/channels", NULL, &reply);
    if (r < 0)
        return r;

    JSON_FOREACH(channel, json_at(reply, "channels"))
        if (streq(json_text_at(channel, "name"), "stable") && json_is_object(json_at(channel, "kernel"))) {
            *ret = xstrdup(json_text_at(channel, "kernel.digest"));
            return 0;
        }
    return error_set(invocation->error, -ENOENT, "channel stable has no kernel yet; see `refit kernel publish`");
}

static int triage_there(Invocation *invocation, json_t **ret) {
    static const char *const local_options[] = {"bundle", "build-dir", "version", "compiled", "tree"};
    _cleanup_free_ char *current = NULL, *path = NULL;
    int r;

    ARRAY_FOREACH(name, local_options, ELEMENTSOF(local_options))
        if (flag(invocation, *name))
            return error_set(invocation->error, -EINVAL, "--%s needs --feed", *name);

    r = operand(invocation, 0) ? 0 : find_current_kernel(invocation, &current);
    if (r < 0)
        return r;

    path = route("/v1/kernels/", current ?: operand(invocation, 0), "/triage");
    route_add_query(&path, "all", flag(invocation, "all") ? "true" : NULL);
    return remote_call(invocation, "GET", path, NULL, ret);
}

static bool is_unknown(const json_t *report, Verdict verdict) {
    JSON_FOREACH(name, json_at(report, "unknown"))
        if (streq(json_string_value(name) ?: "", verdict_names[verdict]))
            return true;
    return false;
}

static void print_funnel(const json_t *report) {
    static const char *const meanings[VERDICT_COUNT] = {
        [VERDICT_REJECTED] = "the CNA withdrew them",
        [VERDICT_NEVER_AFFECTED] = "this version never had the bug",
        [VERDICT_FIXED] = "this kernel has the fix",
        [VERDICT_NOT_BUILT] = "its configuration leaves the code out",
        [VERDICT_AFFECTED] = "open: the bug's code is in this kernel",
        [VERDICT_REVIEW] = "open: the evidence does not decide",
    };
    const char *digest = json_text_at(report, "kernel.digest");
    const json_t *summary = json_at(report, "summary");
    uint64_t total = 0;

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        total += json_count_at(summary, verdict_names[verdict]);
    print_line("Linux %s%s%.12s%s against %" PRIu64 " CVEs:", json_text_at(report, "kernel.version"),
               isempty(digest) ? "" : " (", digest, isempty(digest) ? "" : ")", total);

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        _cleanup_free_ char *count = xasprintf("%" PRIu64, json_count_at(summary, verdict_names[verdict]));

        print_line("  %7s  %-14s  %s", is_unknown(report, verdict) ? "unknown" : count, verdict_names[verdict],
                   meanings[verdict]);
    }
}

static int run_triage(Invocation *invocation) {
    static const Column columns[] = {
        {"CVE", "id"}, {"VERDICT", "verdict"}, {"FIXED IN", "fixed_in"}, {"EVIDENCE", "reason"}, {0}};
    _cleanup_json_ json_t *report = NULL;
    int r;

    r = flag(invocation, "feed") ? triage_here(invocation, &report) : triage_there(invocation, &report);
    if (r < 0)
        return r;

    print_warnings(report);
    if (flag(invocation, "summary"))
        json_array_clear(json_at(report, "cves"));
    if (invocation->json) {
        print_json(report);
        return 0;
    }

    print_funnel(report);
    if (json_array_size(json_at(report, "cves")) > 0) {
        putchar('\n');
        print_table(json_at(report, "cves"), columns);
    }
    return 0;
}

static const Option options[] = {
    {"all", NULL, "List every CVE, and not only the open ones"},
    {"summary", NULL, "Print only the funnel"},
    {"feed", "PATH", "Use this feed, and no coordinator", .repeats = true},
    {"bundle", "FILE", "With --feed: judge this bundle"},
    {"build-dir", "FOLDER", "With --feed: judge the kernel that was built here"},
    {"version", "VERSION", "With --feed: judge this upstream version"},
    {"compiled", "FILE", "With --version: the files that were compiled, a path a line"},
    {"tree", "FILE", "With --version: every file of the source tree"},
    {0},
};

const Command triage_commands[] = {
    {"triage", "[KERNEL]", 0, 1, "Show which CVEs are open on a kernel",
     "refit triage --feed ./vulns --bundle linux.bundle", options, run_triage},
    {0},
};
