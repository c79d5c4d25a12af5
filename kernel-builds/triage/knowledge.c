#include "kernel-builds/triage/knowledge.h"

static Cve *find_or_add(Knowledge *knowledge, const char *id) {
    Cve *cve = map_get(&knowledge->by_id, id);

    if (!cve) {
        cve = new0(Cve);
        cve->id = id;
        map_put(&knowledge->by_id, id, cve);
    }
    return cve;
}

Knowledge knowledge_join(const Vector *feeds) {
    Knowledge knowledge = {0};

    VECTOR_FOREACH(const Feed, feed, feeds) {
        knowledge.has_records |= feed->kind == FEED_RECORDS;

        MAP_FOREACH(const Advisory, advisory, &feed->advisories)
            find_or_add(&knowledge, advisory->id)->advisory = advisory;
        MAP_FOREACH(const DebianFix, fix, &feed->debian_fixes)
            find_or_add(&knowledge, fix->id)->debian_fix = fix;

        MAP_FOREACH(const Release, release, &feed->releases) {
            const Release *known = map_get(&knowledge.releases, release->version);

            if (!known || known->is_upload || !release->is_upload)
                map_put(&knowledge.releases, release->version, release);
        }
    }

    knowledge.cves = map_values(&knowledge.by_id);
    VECTOR_FOREACH(Cve, cve, &knowledge.cves)
        cve->index = cve_index;
    return knowledge;
}

const char *cve_title(const Cve *cve) {
    return (cve->advisory ? cve->advisory->title : cve->debian_fix->title) ?: "";
}

static void extend_horizon(KernelVersion *horizon, KernelVersion version, KernelVersion fixed) {
    if (kernel_version_same_branch(fixed, version) && kernel_version_compare(fixed, *horizon) > 0)
        *horizon = fixed;
}

KernelVersion knowledge_horizon(const Knowledge *knowledge, KernelVersion version) {
    KernelVersion horizon = {0};

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        for (size_t i = 0; cve->advisory && i < cve->advisory->range_count; i++)
            extend_horizon(&horizon, version, cve->advisory->ranges[i].fixed);

        /* A changelog names only some fixes, so it does not make stale records fresh. */
        if (cve->debian_fix && !knowledge->has_records)
            extend_horizon(&horizon, version, cve->debian_fix->upstream);
    }
    return horizon;
}

void knowledge_done(Knowledge *knowledge) {
    VECTOR_FOREACH(Cve, cve, &knowledge->cves)
        free(cve);

    vector_done(&knowledge->cves);
    map_done(&knowledge->by_id);
    map_done(&knowledge->releases);
    *knowledge = (Knowledge){0};
}
