#include "kernel-builds/triage/feed-reader.h"

#include <errno.h>
#include <sys/stat.h>

#include "kernel-builds/evidence/compressed-file.h"
#include "kernel-builds/triage/catalogues.h"
#include "kernel-builds/triage/diff-source.h"
#include "kernel-builds/triage/tables.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* A bracket may also open a Markdown link. */
static bool is_json(const char *text) {
    return text[0] == '{' || (text[0] == '[' && strchr("\"{]", text[1 + strspn(text + 1, " \t\r\n")]));
}

static int read_changelog_feed(Feed *feed, char *text, FeedKind wanted, Error *error) {
    _cleanup_(changelog_done) Changelog changelog = {0};
    int r;

    r = changelog_read(text, &changelog, error);
    if (r < 0)
        return r;

    feed->kind = wanted == FEED_DATES ? FEED_DATES : FEED_CHANGELOG;
    if (feed->kind == FEED_CHANGELOG)
        feed->debian_fixes = TAKE_STRUCT(changelog.fixes);
    ARRAY_FOREACH(upload, changelog.uploads, changelog.upload_count)
        feed_add_release(feed, upload->version, upload->time_usec, true);

    return 0;
}

static int read_text_feed(Feed *feed, const char *path, FeedKind wanted, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    char *text, *start;
    int r;

    r = compressed_file_read(path, &contents, error);
    if (r < 0)
        return r;

    if (strlen(contents.data) != contents.size)
        return error_set(error, -EINVAL, "it is neither text nor a whole archive");

    text = text_skip_bom(contents.data);
    start = text + strspn(text, " \t\r\n");
    if (isempty(start))
        return error_set(error, -EINVAL, "it is empty");
    if (is_json(start))
        return catalogue_read(feed, text, error);
    if (is_changelog(start))
        return read_changelog_feed(feed, start, wanted, error);

    feed->kind = wanted >= FEED_DATES ? wanted : FEED_ANY;
    return table_read(feed, text, error);
}

static bool is_archive(const char *path) {
    _cleanup_(archive_freep) Archive *archive = NULL;

    return archive_open(path, ARCHIVE_ANY, &archive, NULL) >= 0;
}

int feed_read(const char *path, FeedKind kind, Feed **ret, Error *error) {
    return feed_read_focused(path, kind, NULL, ret, error);
}

int feed_read_focused(const char *path, FeedKind kind, const Focus *focus, Feed **ret, Error *error) {
    _cleanup_(feed_freep) Feed *feed = new0(Feed);
    struct stat status;
    int r;

    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        return error_set(error, -EINVAL, "it is empty");

    if (kind == FEED_DIFFS)
        r = diffs_read_path(feed, path, error);
    else if (path_is_folder(path) || is_archive(path)) {
        feed->kind = FEED_RECORDS;
        r = records_read(feed, path, focus, error);
    } else
        r = read_text_feed(feed, path, kind, error);
    if (r < 0)
        return r == -ENOMEM || r == -EIO ? r : -EINVAL;

    if (feed_size(feed) == 0 && kind == FEED_DIFFS)
        return error_set(error, -EINVAL,
                         "it holds no patch that says which commit it is, by its header or by its name");
    if (feed_size(feed) == 0)
        return error_set(error, -EINVAL, "it holds no kernel CVE records, no list of CVEs and no release dates");
    if (kind != FEED_ANY && kind != feed->kind)
        return error_set(error, -EINVAL, "it is a feed of kind \"%s\", not \"%s\"", feed_kind_names[feed->kind],
                         feed_kind_names[kind]);

    *ret = TAKE_PTR(feed);
    return 0;
}
