#include "kernel-builds/triage/feed.h"

#include <sys/stat.h>

#include "kernel-builds/triage/catalogues.h"
#include "kernel-builds/triage/changelog.h"
#include "kernel-builds/triage/records.h"
#include "kernel-builds/triage/tables.h"
#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define TEXT_SIZE_MAX (64 * MIB)

/* The CNA publishes on most days, and CISA in most weeks. */
#define RECORDS_STALE_USEC (7 * USEC_PER_DAY)
#define KEV_STALE_USEC (30 * USEC_PER_DAY)

const char *const feed_kind_names[FEED_KIND_COUNT + 1] = {
    [FEED_ANY] = "auto",    [FEED_RECORDS] = "records",     [FEED_CHANGELOG] = "changelog",
    [FEED_DATES] = "dates", [FEED_EXPLOITED] = "exploited", [FEED_DISCLOSURES] = "disclosures",
};

Mention *feed_add_mention(Feed *feed, const char *id, usec_t time) {
    Mention *mention = xmemdup(&(Mention){.time_usec = time}, sizeof(Mention));

    STRING_COPY(mention->id, id);
    free(map_remove(&feed->mentions, id));
    map_put(&feed->mentions, mention->id, mention);
    return mention;
}

void feed_add_release(Feed *feed, KernelVersion version, usec_t time, bool is_upload) {
    Release *release = new0(Release);

    kernel_version_format(release->version, version);
    release->time_usec = time;
    release->is_upload = is_upload;

    free(map_remove(&feed->releases, release->version));
    map_put(&feed->releases, release->version, release);
}

static void drop_debian_fixes(Feed *feed) {
    MAP_FOREACH(DebianFix, fix, &feed->debian_fixes) {
        free(fix->title);
        free(fix);
    }
    map_done(&feed->debian_fixes);
}

/* One file, compressed or not. */
static int read_text(const char *path, Buffer *ret, Error *error) {
    _cleanup_(archive_freep) Archive *archive = NULL;
    ArchiveEntry *entry;
    int r;

    r = archive_open(path, ARCHIVE_SINGLE_FILE, &archive, error);
    if (r >= 0)
        r = archive_next(archive, &entry, error);
    if (r >= 0)
        r = archive_read_entry(archive, TEXT_SIZE_MAX, ret, error);
    return r;
}

/* A bracket may also open a Markdown link. */
static bool is_json(const char *text) {
    return text[0] == '{' || (text[0] == '[' && strchr("\"{]", text[1 + strspn(text + 1, " \t\r\n")]));
}

static int read_text_feed(Feed *feed, const char *path, FeedKind wanted, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    char *text, *start;
    int r;

    r = read_text(path, &contents, error);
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
    if (!changelog_is_one(start)) {
        feed->kind = wanted >= FEED_DATES ? wanted : FEED_ANY;
        return table_read(feed, text, error);
    }

    feed->kind = wanted == FEED_DATES ? FEED_DATES : FEED_CHANGELOG;
    r = changelog_read(feed, start, error);
    if (wanted == FEED_DATES)
        drop_debian_fixes(feed);
    return r;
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

    if (path_is_folder(path) || is_archive(path)) {
        feed->kind = FEED_RECORDS;
        r = records_read(feed, path, focus, error);
    } else
        r = read_text_feed(feed, path, kind, error);
    if (r < 0)
        return r == -ENOMEM || r == -EIO ? r : -EINVAL;

    if (feed_size(feed) == 0)
        return error_set(error, -EINVAL, "it holds no kernel CVE records, no list of CVEs and no release dates");
    if (kind != FEED_ANY && kind != feed->kind)
        return error_set(error, -EINVAL, "it is a feed of kind \"%s\", not \"%s\"", feed_kind_names[feed->kind],
                         feed_kind_names[kind]);

    *ret = TAKE_PTR(feed);
    return 0;
}

size_t feed_size(const Feed *feed) {
    return feed->kind == FEED_DATES ? feed->releases.count
                                    : feed->advisories.count + feed->debian_fixes.count + feed->mentions.count;
}

bool feed_is_stale(FeedKind kind, usec_t as_of, usec_t now) {
    return as_of > 0 && as_of + (kind == FEED_EXPLOITED ? KEV_STALE_USEC : RECORDS_STALE_USEC) < now;
}

json_t *feed_list_defects(const Feed *feed) {
    json_t *list = json_array();

    MAP_FOREACH(const Advisory, advisory, &feed->advisories)
        if (advisory->defect && !advisory->rejected)
            json_array_append_new(list, json_text(advisory->defect));
    return list;
}

void feed_free(Feed *feed) {
    if (!feed)
        return;

    MAP_FOREACH(Advisory, advisory, &feed->advisories)
        advisory_free(advisory);
    MAP_FOREACH(Release, release, &feed->releases)
        free(release);
    MAP_FOREACH(Mention, mention, &feed->mentions)
        free(mention);

    map_done(&feed->mentions);
    drop_debian_fixes(feed);
    map_done(&feed->advisories);
    map_done(&feed->releases);
    free(feed);
}
