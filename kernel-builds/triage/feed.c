#include "kernel-builds/triage/feed.h"

#include <sys/stat.h>

#include "lib/base/archive.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* The CNA publishes on most days, and CISA in most weeks. */
#define RECORDS_STALE_USEC (7 * USEC_PER_DAY)
#define KEV_STALE_USEC (30 * USEC_PER_DAY)

const char *const feed_kind_names[FEED_KIND_COUNT + 1] = {
    [FEED_ANY] = "auto",    [FEED_RECORDS] = "records",     [FEED_CHANGELOG] = "changelog",
    [FEED_DATES] = "dates", [FEED_EXPLOITED] = "exploited", [FEED_DISCLOSURES] = "disclosures",
    [FEED_DIFFS] = "diffs",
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

size_t feed_size(const Feed *feed) {
    return feed->kind == FEED_DATES
               ? feed->releases.count
               : feed->advisories.count + feed->debian_fixes.count + feed->mentions.count + feed->diffs.count;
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
    map_done(&feed->advisories);

    debian_fixes_done(&feed->debian_fixes);
    diffs_done(&feed->diffs);
    map_free_values(&feed->mentions);
    map_free_values(&feed->releases);
    free(feed);
}
