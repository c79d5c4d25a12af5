#include "coordinator/fleet/settings.h"

#include "lib/base/shared-text.h"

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

void sandbox_set_workload(Sandbox *sandbox, const char *workload) {
    shared_text_replace(&sandbox->settings.workload, workload);
}

/* Gives the time, and sees to it that sandboxes_expire() looks again by then. */
static usec_t schedule(Fleet *fleet, usec_t duration, usec_t now) {
    if (duration == 0)
        return 0;

    fleet->next_expiry_usec = MIN(fleet->next_expiry_usec, now + duration);
    return now + duration;
}

void sandbox_set_lifetime(Fleet *fleet, Sandbox *sandbox, usec_t duration, usec_t now) {
    sandbox->settings.expires_usec = schedule(fleet, duration, now);
}

void sandbox_set_hold(Fleet *fleet, Sandbox *sandbox, usec_t duration, usec_t now) {
    sandbox->settings.held_until_usec = schedule(fleet, duration, now);
}
