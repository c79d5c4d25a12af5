/* How long each release of a host's kernel or a VMM took to reach every sandbox. */
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/coverage/host-releases.h"

static int compare_newest_first(const void *a, const void *b) {
    return CMP(((const HostRelease *)b)->seen_usec, ((const HostRelease *)a)->seen_usec);
}

/* The fleet's first of a kind replaced nothing, and so has no latency. */
static json_t *describe_release(const HostRelease *release, usec_t now) {
    usec_t end = release->covered_usec > 0 ? release->covered_usec : now;
    bool is_timed = release->has_replaced && release->released_usec > 0;
    const char *state = release->covered_usec > 0 ? "covered" : "open";

    return JSON_OBJECT({"part", json_text(host_part_names[release->part])}, {"name", json_text(release->name)},
                       {"state", json_text(release->has_replaced ? state : "first")},
                       {"released", json_time(release->released_usec)}, {"first_seen", json_time(release->seen_usec)},
                       {"covered", json_time(release->has_replaced ? release->covered_usec : 0)},
                       {"sandboxes_on_older", json_count(release->on_older)},
                       {"seconds", is_timed ? json_seconds(end - MIN(end, release->released_usec)) : json_null()});
}

static int show(Request *request) {
    _cleanup_vector_ Vector releases = {0};
    usec_t now = now_realtime();
    json_t *list = json_array();

    host_releases_review(request->api->census, now);
    releases = map_values(&request->api->fleet->host_releases);
    vector_sort(&releases, compare_newest_first);
    VECTOR_FOREACH(const HostRelease, release, &releases)
        json_array_append_new(list, describe_release(release, now));
    return request_reply(request, 200, JSON_OBJECT({"releases", list}));
}

const Route host_latency_routes[] = {
    {"GET", "/v1/latency/hosts", MAY_READ_FLEET, show, .is_bulk = true},
    {0},
};
