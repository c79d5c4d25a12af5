#include "kernel-builds/triage/succession.h"

#include "lib/base/text.h"

static size_t count_lost(const Map *next, const Map *previous) {
    size_t lost = 0;

    for (size_t i = 0; i < previous->count; i++)
        lost += !map_get(next, previous->entries[i].key);
    return lost;
}

static void inherit(Feed *next, const Feed *previous) {
    MAP_FOREACH(const Advisory, old, &previous->advisories) {
        Advisory *advisory = map_get(&next->advisories, old->id);

        if (!advisory)
            advisory = advisory_copy(old);
        advisory->seen_usec = old->seen_usec;
        advisory->arrived = old->arrived;
        map_put(&next->advisories, advisory->id, advisory);
    }

    MAP_FOREACH(const DebianFix, old, &previous->debian_fixes)
        if (!map_get(&next->debian_fixes, old->id)) {
            DebianFix *fix = xmemdup(old, sizeof(*old));

            fix->title = xstrdup(old->title);
            map_put(&next->debian_fixes, fix->id, fix);
        }

    /* A commit never changes, and is fetched only once. */
    MAP_FOREACH(const Diff, old, &previous->diffs) {
        _cleanup_json_ json_t *saved = diff_save(old);

        if (!map_get(&next->diffs, old->commit))
            diff_load(&next->diffs, saved);
    }

    /* releases.json has only each branch's newest release, so dates build up over time. */
    MAP_FOREACH(const Release, old, &previous->releases)
        if (!map_get(&next->releases, old->version)) {
            Release *release = xmemdup(old, sizeof(*old));

            map_put(&next->releases, release->version, release);
        }

    MAP_FOREACH(const Mention, old, &previous->mentions)
        if (next->kind == FEED_DISCLOSURES && !map_get(&next->mentions, old->id))
            feed_add_mention(next, old->id, old->time_usec);
}

int feed_succeed(Feed *next, const Feed *previous, usec_t now, Error *error) {
    size_t lost, before;

    MAP_FOREACH(Advisory, advisory, &next->advisories) {
        advisory->seen_usec = now;
        advisory->arrived = previous;
    }
    if (!previous)
        return 0;

    if (next->kind != previous->kind)
        return error_set(error, -EINVAL, "it was a feed of kind \"%s\" and is now \"%s\"",
                         feed_kind_names[previous->kind], feed_kind_names[next->kind]);

    lost =
        count_lost(&next->advisories, &previous->advisories) + count_lost(&next->debian_fixes, &previous->debian_fixes);
    before = feed_size(previous);

    /* An operator's own list has no date, and may shrink as they like. */
    if (next->kind == FEED_EXPLOITED && previous->as_of_usec > 0)
        lost = count_lost(&next->mentions, &previous->mentions);
    if (100 * lost > SHRINK_PERCENT_MAX * before)
        return error_set(error, -EINVAL, "it has shrunk: %zu of its %zu CVEs are gone", lost, before);

    inherit(next, previous);
    return next->kind == FEED_EXPLOITED ? 0 : (int)lost;
}
