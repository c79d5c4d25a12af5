/* refit feed. */
#include <sys/stat.h>

#include "cli/remote.h"
#include "kernel-builds/triage/diff-source.h"
#include "kernel-builds/triage/records.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static const struct {
    const char *name, *url;
} public_feeds[] = {
    {"cna", "https://git.kernel.org/pub/scm/linux/security/vulns.git/snapshot/vulns-master.tar.gz"},
    {"kev", "https://raw.githubusercontent.com/cisagov/kev-data/develop/known_exploited_vulnerabilities.json"},
    {"releases", "https://www.kernel.org/releases.json"},
    {"diffs", KERNEL_ORG_DIFFS},
};

static void print_feed(const json_t *feed) {
    static const char *const contents[FEED_KIND_COUNT] = {
        [FEED_ANY] = "entries",
        [FEED_RECORDS] = "CVEs",
        [FEED_CHANGELOG] = "CVEs",
        [FEED_DATES] = "release dates",
        [FEED_EXPLOITED] = "exploited CVEs",
        [FEED_DISCLOSURES] = "dates of disclosure",
        [FEED_DIFFS] = "diffs",
    };

    JSON_FOREACH(defect, json_at(feed, "defects"))
        log_warning("%s", json_string_value(defect));
    if (json_count_at(feed, "kept") > 0)
        log_warning("%" PRIu64 " CVEs have vanished from its source, and are kept.", json_count_at(feed, "kept"));
    if (json_is_true(json_at(feed, "stale")))
        log_warning("It is stale: it holds nothing after %.10s.", json_text_at(feed, "as_of"));

    print_line("Feed %s holds %" PRIu64 " %s.", json_text_at(feed, "name"), json_count_at(feed, "records"),
               contents[MAX(name_lookup(feed_kind_names, json_text_at(feed, "kind")), 0)]);
}

/* A record somewhat over the limit still goes in, for the coordinator to name as a defect. */
static int pack_file(Archive *archive, const char *folder, const char *name, Error *error) {
    _cleanup_free_ char *path = path_join(folder, name);
    _cleanup_buffer_ Buffer contents = {0};
    struct stat status = {0};
    int r;

    r = file_read(path, 4 * RECORD_SIZE_MAX, &contents, error);
    if (r < 0)
        return r;

    stat(path, &status);
    return archive_add_dated(archive, name, 0644, status.st_mtime, contents.data, contents.size, error);
}

/* A folder is uploaded as an archive of its CVE records alone, or of its patches. */
static int pack_folder(const char *folder, bool (*is_wanted)(const char *name), const char *target, Error *error) {
    _cleanup_(archive_freep) Archive *archive = must(archive_write_new());
    _cleanup_strings_ Vector names = {0};
    int r;

    archive_write_set_format_pax_restricted(archive);
    archive_write_add_filter_zstd(archive);
    if (archive_write_open_filename(archive, target) != ARCHIVE_OK)
        return error_set(error, -EIO, "cannot write %s: %s", target, archive_error_string(archive));

    r = folder_list_tree(folder, ".git", &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        if (!is_wanted(name))
            continue;

        r = pack_file(archive, folder, name, error);
        if (r < 0)
            return r;
    }

    if (archive_write_close(archive) != ARCHIVE_OK)
        return error_set(error, -EIO, "cannot write %s: %s", target, archive_error_string(archive));

    return 0;
}

/* Diffs cannot be told from their contents, since a clone may hold records too. */
static const char *wanted_kind(const Invocation *invocation) {
    return streq(operand(invocation, 0), "diffs") && !flag(invocation, "kind") ? "diffs" : option(invocation, "kind");
}

/* Only the commits that the coordinator asks for leave a clone. */
static int export_from_clone(Invocation *invocation, const char *clone, const char *folder) {
    _cleanup_(feed_freep) Feed *feed = new0(Feed);
    _cleanup_json_ json_t *reply = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/wanted-diffs", NULL, &reply);
    if (r < 0)
        return r;

    r = diffs_fetch(feed, &(DiffSource){.location = clone, .kept_folder = folder}, json_at(reply, "wanted"),
                    invocation->error);
    if (r < 0)
        return r;

    if (feed->diffs.count == 0)
        return error_set(invocation->error, -ENOENT, "%s has the fix of none of the %zu open CVEs that lack a diff",
                         clone, json_object_size(json_at(reply, "wanted")));
    return 0;
}

static int upload(Invocation *invocation, const char *name, const char *source, json_t **ret) {
    _cleanup_free_ char *path = route("/v1/feeds/", name, NULL), *packed = NULL;
    bool has_diffs = streq(text_or(wanted_kind(invocation), ""), feed_kind_names[FEED_DIFFS]);
    _cleanup_(scratch_removep) char *scratch = NULL;
    int r;

    r = remote_connect(invocation);
    if (r < 0)
        return r;

    route_add_query(&path, "kind", wanted_kind(invocation));
    if (!path_is_folder(source))
        return remote_upload(invocation, "PUT", path, source, ret);

    r = scratch_make(NULL, &scratch, invocation->error);
    if (r < 0)
        return r;

    if (has_diffs && is_git_clone(source)) {
        r = export_from_clone(invocation, source, scratch);
        if (r < 0)
            return r;

        source = scratch;
    }

    packed = path_join(scratch, "feed.tar.zst");
    r = pack_folder(source, has_diffs ? is_patch_name : records_want_file, packed, invocation->error);
    if (r < 0)
        return r;

    return remote_upload(invocation, "PUT", path, packed, ret);
}

static int run_add(Invocation *invocation) {
    const char *name = operand(invocation, 0), *source = operand(invocation, 1);
    _cleanup_json_ json_t *feed = NULL, *body = NULL;
    int r;

    ARRAY_FOREACH(public, public_feeds, ELEMENTSOF(public_feeds))
        if (!source && streq(public->name, name))
            source = public->url;
    if (!source)
        return error_set(invocation->error, -EINVAL,
                         "give a path or a URL; only cna, kev, releases and diffs need none");

    if (is_http_url(source)) {
        body = json_build("{so so so}", "name", json_text(name), "url", json_text(source), "kind",
                          json_text(wanted_kind(invocation)));
        r = remote_call(invocation, "POST", "/v1/feeds", body, &feed);
    } else
        r = upload(invocation, name, source, &feed);
    if (r < 0)
        return r;

    print_result(invocation->json, feed, print_feed);
    return 0;
}

static int sync_one(Invocation *invocation, const char *name, json_t *synced) {
    _cleanup_free_ char *path = route("/v1/feeds/", name, "/sync");
    json_t *feed;
    int r;

    r = remote_call(invocation, "POST", path, NULL, &feed);
    if (r < 0) {
        log_error("%s", invocation->error->message);
        return r;
    }

    if (!invocation->json)
        print_feed(feed);
    json_array_append_new(synced, feed);
    return 0;
}

static int run_sync(Invocation *invocation) {
    _cleanup_json_ json_t *known = NULL, *result = json_build("{s[]}", "feeds");
    json_t *synced = json_at(result, "feeds");
    bool failed = false;
    int r;

    r = remote_call(invocation, "GET", "/v1/feeds", NULL, &known);
    if (r < 0)
        return r;

    if (operand(invocation, 0))
        failed = sync_one(invocation, operand(invocation, 0), synced) < 0;
    JSON_FOREACH(feed, json_at(known, "feeds"))
        if (!operand(invocation, 0) && !isempty(json_text_at(feed, "url")))
            failed |= sync_one(invocation, json_text_at(feed, "name"), synced) < 0;

    if (invocation->json)
        print_json(result);
    else if (!failed && json_array_size(synced) == 0)
        puts("No feed has a URL to sync from.");
    return failed;
}

static int run_status(Invocation *invocation) {
    static const Column columns[] = {
        {"FEED", "name"},
        {"KIND", "kind"},
        {"RECORDS", "records"},
        {"REVISION", "revision", SHOW_DIGEST},
        {"SYNCED", "synced", SHOW_TIME},
        {"AS OF", "as_of", SHOW_TIME},
        {"STALE", "stale"},
        {"URL", "url"},
        {"LAST ERROR", "error"},
        {"UNREADABLE", "defects"},
        {0},
    };

    return remote_list(invocation, "/v1/feeds", "feeds", columns);
}

static int run_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/feeds/", "Removed feed");
}

static const Option add_options[] = {
    {"kind", "KIND", "records, changelog, dates, exploited, disclosures or diffs (default: told from the contents)"},
    {0}};

const Command feed_commands[] = {
    {
        .name = "feed add",
        .operands = "NAME [PATH|URL]",
        .operands_min = 1,
        .operands_max = 2,
        .summary = "Load advisories, exploited CVEs, dates or diffs; cna, kev, releases and diffs have a default URL",
        .example = "refit feed add cna ./vulns",
        .options = add_options,
        .run = run_add,
    },
    {
        .name = "feed sync",
        .operands = "[NAME]",
        .operands_max = 1,
        .summary = "Fetch the feeds that have a URL again",
        .example = "refit feed sync",
        .run = run_sync,
    },
    {
        .name = "feed status",
        .summary = "List the feeds",
        .example = "refit feed status",
        .run = run_status,
    },
    {
        .name = "feed rm",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove a feed",
        .example = "refit feed rm cna",
        .run = run_remove,
    },
    {0},
};
