#include "coordinator/coverage/host-releases.h"

#include <stdio.h>

#include "lib/base/text.h"
#include "lib/link/link.h"

/* A VMM's name begins with its product's, and two products are not older or newer than each other. */
static bool is_older(HostPart part, const char *name, const char *than) {
    size_t product = part == HOST_VMM ? strcspn(than, " ") : 0;

    return !isempty(name) && strncmp(name, than, product) == 0 && strverscmp(name, than) < 0;
}

static bool replaces_any(const Fleet *fleet, HostPart part, const char *name) {
    MAP_FOREACH(const HostRelease, other, &fleet->host_releases)
        if (other->part == part && is_older(part, other->name, name))
            return true;
    return false;
}

static void note_release(Fleet *fleet, HostPart part, const char *name, usec_t built, usec_t now) {
    char id[2 * LINK_VERSION_MAX];
    HostRelease *release;

    snprintf(id, sizeof(id), "%s %s", host_part_names[part], name);
    if (isempty(name) || map_get(&fleet->host_releases, id) || fleet->host_releases.count >= HOST_RELEASES_MAX)
        return;

    release = record_new(RECORD_HOST_RELEASE);
    string_replace(&release->id, id);
    string_replace(&release->name, name);
    release->part = part;
    release->released_usec = built <= now ? built : 0;
    release->seen_usec = now;
    release->has_replaced = replaces_any(fleet, part, name);
    fleet_add(fleet, RECORD_HOST_RELEASE, release);
}

/* How many sandboxes run on one release. */
typedef struct Tally {
    const char *name;
    uint64_t sandboxes;
} Tally;

static void tally_add(Map *tallies, const char *name, uint64_t sandboxes) {
    Tally *tally = map_get(tallies, name);

    if (!tally)
        map_put(tallies, name, tally = xmemdup(&(Tally){.name = name}, sizeof(Tally)));
    tally->sandboxes += sandboxes;
}

/* One whose host has not said what it runs counts as on an older one. A sandbox that comes to an older host later opens
 * the release again. */
static void review(Fleet *fleet, HostRelease *release, const Map *tallies, usec_t now) {
    release->on_older = 0;
    MAP_FOREACH(const Tally, tally, tallies)
        if (isempty(tally->name) || is_older(release->part, tally->name, release->name))
            release->on_older += tally->sandboxes;

    if (release->on_older > 0 ? release->covered_usec == 0 && release->has_replaced : release->covered_usec > 0)
        return;

    release->has_replaced |= release->on_older > 0;
    release->covered_usec = release->on_older > 0 ? 0 : now;
    fleet_save(fleet, RECORD_HOST_RELEASE, release);
}

/* A silent node's sandboxes count as it last reported them. */
void host_releases_review(const Census *census, usec_t now) {
    _cleanup_(map_free_values) Map kernels = {0}, vmms = {0};
    Fleet *fleet = census->fleet;

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        tally_add(&kernels, node->host_kernel, node->running);
        if (node->report) {
            note_release(fleet, HOST_KERNEL, node->host_kernel, node->report->host_kernel_built_usec, now);
            note_release(fleet, HOST_VMM, isempty(node->report->vmm_digest) ? "" : node->vmm,
                         node->report->vmm_built_usec, now);
        }
    }
    VECTOR_FOREACH(const Cohort, cohort, &census->cohorts)
        tally_add(&vmms, cohort->vmm, isempty(cohort->kernel) ? 0 : cohort->count);

    MAP_FOREACH(HostRelease, release, &fleet->host_releases)
        review(fleet, release, release->part == HOST_KERNEL ? &kernels : &vmms, now);
}
