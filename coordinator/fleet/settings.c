#include "coordinator/fleet/settings.h"

#include <stdio.h>

#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

void sandbox_set_profile(Fleet *fleet, Sandbox *sandbox, const Profile *wanted) {
    Digest id = profile_make_id(wanted);
    Profile named = *wanted, *profile;

    named.id = id.hex;
    profile = map_get(&fleet->profiles, named.id);
    if (!profile) {
        profile = record_copy(RECORD_PROFILE, &named);
        fleet_add(fleet, RECORD_PROFILE, profile);
    }

    shared_text_replace(&sandbox->settings.profile_id, profile->id);
    if (sandbox->settings.profile) {
        profile->sandboxes++;
        fleet_release_profile(fleet, TAKE_VALUE(sandbox->settings.profile, profile));
    }
}

void sandbox_set_labels(Sandbox *sandbox, const char *labels) {
    shared_text_replace(&sandbox->settings.labels, labels);
}

void sandbox_set_metadata(Sandbox *sandbox, const char *metadata) {
    shared_text_replace(&sandbox->settings.metadata, metadata);
}

void sandbox_set_workload(Sandbox *sandbox, const char *workload) {
    shared_text_replace(&sandbox->settings.workload, workload);
}

void sandbox_set_ancestry(Sandbox *sandbox, const Sandbox *original) {
    const char *earlier = original->settings.ancestors;
    char ancestors[ANCESTORS_SIZE];

    /* Each id takes as much as the next, so this drops the farthest whole. */
    snprintf(ancestors, sizeof(ancestors), "%s%s%s", original->id, isempty(earlier) ? "" : ",", earlier);
    shared_text_replace(&sandbox->settings.ancestors, ancestors);
}

void sandbox_set_lifetime(Sandbox *sandbox, usec_t duration, usec_t now) {
    sandbox->settings.expires_usec = duration > 0 ? now + duration : 0;
}

void sandbox_set_hold(Sandbox *sandbox, usec_t duration, usec_t now) {
    sandbox->settings.held_until_usec = duration > 0 ? now + duration : 0;
}
