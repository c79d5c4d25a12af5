#include "kernel-builds/triage/feed.h"

#include "common/archive.h"
#include "common/file.h"
#include "common/text.h"
#include "common/utf16.h"
#include "kernel-builds/triage/changelog.h"
#include "kernel-builds/triage/records.h"
#include "kernel-builds/triage/release-dates.h"

#define TEXT_SIZE_MAX (64 * MIB)

const char *const feed_kind_names[FEED_KIND_COUNT + 1] = {
    [FEED_ANY] = "auto",
    [FEED_RECORDS] = "records",
    [FEED_CHANGELOG] = "changelog",
    [FEED_DATES] = "dates",
};

Advisory *feed_advisory(Feed *feed, const char *id) {
    Advisory *advisory = map_get(&feed->advisories, id);

    if (!advisory) {
        advisory = advisory_new(id);
        map_put(&feed->advisories, advisory->id, advisory);
    }
    return advisory;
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
    if (r >= 0)
        text_convert_utf16(ret);
    return r;
}

static int read_text_feed(Feed *feed, const char *path, FeedKind wanted, Error *error) {
    _cleanup_buffer_ Buffer contents = {0};
    char *text;
    int r;

    r = read_text(path, &contents, error);
    if (r < 0)
        return r;

    text = text_strip(text_skip_bom(contents.data));
    if (!changelog_is_one(text)) {
        feed->kind = FEED_DATES;
        return release_dates_read(feed, text, error);
    }

    feed->kind = wanted == FEED_DATES ? FEED_DATES : FEED_CHANGELOG;
    r = changelog_read(feed, text, error);
    if (wanted == FEED_DATES)
        drop_debian_fixes(feed);
    return r;
}

static bool is_archive(const char *path) {
    _cleanup_(archive_freep) Archive *archive = NULL;

    return archive_open(path, ARCHIVE_ANY, &archive, NULL) >= 0;
}

int feed_read(const char *path, FeedKind kind, Feed **ret, Error *error) {
    _cleanup_(feed_freep) Feed *feed = new0(Feed);
    int r;

    if (path_is_folder(path) || is_archive(path)) {
        feed->kind = FEED_RECORDS;
        r = records_read(feed, path, error);
    } else
        r = read_text_feed(feed, path, kind, error);
    if (r < 0)
        return r == -ENOMEM || r == -EIO ? r : -EINVAL;

    if (feed_size(feed) == 0)
        return error_set(error, -EINVAL, "it holds no kernel CVE records, Debian changelog or release dates");
    if (kind != FEED_ANY && kind != feed->kind)
        return error_set(error, -EINVAL, "it is a feed of kind \"%s\", not \"%s\"", feed_kind_names[feed->kind],
                         feed_kind_names[kind]);

    *ret = TAKE_PTR(feed);
    return 0;
}

size_t feed_size(const Feed *feed) {
    return feed->kind == FEED_DATES ? feed->releases.count : feed->advisories.count + feed->debian_fixes.count;
}

json_t *feed_list_defects(const Feed *feed) {
    json_t *list = json_array();

    MAP_FOREACH(const Advisory, advisory, &feed->advisories)
        if (advisory->defect && !advisory->rejected) {
            _cleanup_free_ char *line = xasprintf("%s: %s", advisory->id, advisory->defect);

            json_array_append_new(list, json_text(line));
        }
    return list;
}

void feed_free(Feed *feed) {
    if (!feed)
        return;

    MAP_FOREACH(Advisory, advisory, &feed->advisories)
        advisory_free(advisory);
    MAP_FOREACH(Release, release, &feed->releases)
        free(release);

    drop_debian_fixes(feed);
    map_done(&feed->advisories);
    map_done(&feed->releases);
    free(feed);
}
