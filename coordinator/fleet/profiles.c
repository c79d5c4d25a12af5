#include "coordinator/fleet/profiles.h"

#include "lib/base/text.h"
#include "proto/message.h"

#define PROFILE_ID_LENGTH 32

static Digest digest_contents(const Profile *profile) {
    _cleanup_strings_ Vector values = {0};
    _cleanup_free_ char *contents = NULL;

    for (const Attribute *attribute = record_types[RECORD_PROFILE].attributes + 1; attribute->name; attribute++)
        vector_push(&values, attribute_is_number(attribute)
                                 ? xasprintf("%" PRIu64, attribute_number(attribute, profile))
                                 : xstrdup(attribute_text(attribute, profile)));

    contents = strings_join(&values, "\n");
    return digest_of(contents, strlen(contents));
}

void sandbox_set_profile(Fleet *fleet, Sandbox *sandbox, const Profile *wanted) {
    Digest id = digest_contents(wanted);
    Profile named = *wanted, *profile;

    id.hex[PROFILE_ID_LENGTH] = '\0';
    named.id = id.hex;
    profile = map_get(&fleet->profiles, named.id);
    if (!profile) {
        profile = record_copy(RECORD_PROFILE, &named);
        fleet_add(fleet, RECORD_PROFILE, profile);
    }

    shared_text_replace(&sandbox->profile_id, profile->id);
    if (sandbox->profile) {
        profile->sandboxes++;
        profile_release(fleet, TAKE_VALUE(sandbox->profile, profile));
    }
}

void profile_release(Fleet *fleet, const Profile *profile) {
    Profile *own = (Profile *)profile;

    if (--own->sandboxes == 0)
        fleet_delete(fleet, RECORD_PROFILE, own);
}

static Allowance *make_allowance(const Fleet *fleet, const Profile *profile) {
    _cleanup_strings_ Vector names = list_split(profile->secrets);
    Spend budget = cost_to_message(&profile->budget), task_budget = cost_to_message(&profile->task_budget);
    Grant grants[SANDBOX_SECRETS_MAX], *list[SANDBOX_SECRETS_MAX];
    Allowance allowance = ALLOWANCE__INIT;

    for (size_t i = 0; i < MIN(names.count, SANDBOX_SECRETS_MAX); i++) {
        const Secret *secret = map_get(&fleet->secrets, names.items[i]);

        grant__init(list[allowance.n_grants++] = &grants[i]);
        grants[i].secret = secret->name;
        grants[i].variable = secret->parsed.variable;
        grants[i].hosts = (char **)secret->parsed.hosts.items;
        grants[i].n_hosts = secret->parsed.hosts.count;
        grants[i].token_usec = secret->parsed.token_usec;
        grants[i].revoked = isempty(secret->ciphertext);
    }

    allowance.grants = list;
    allowance.budget = &budget;
    allowance.task_budget = &task_budget;
    return names.count > 0 ? message_clone(&allowance) : NULL;
}

void profile_derive(const Fleet *fleet, Profile *profile) {
    const StoredPolicy *policy = map_get(&fleet->policies, profile->policy);
    _cleanup_message_ Allowance *before = TAKE_VALUE(profile->allowance, make_allowance(fleet, profile));
    const char *digest = policy ? policy->digest : "";

    profile->has_changed = !streq(profile->policy_digest.hex, digest) || !message_equal(before, profile->allowance);
    STRING_COPY(profile->policy_digest.hex, digest);
}

void profiles_refresh(Fleet *fleet) {
    bool any_has_changed = false;

    MAP_FOREACH(Profile, profile, &fleet->profiles) {
        profile_derive(fleet, profile);
        any_has_changed |= profile->has_changed;
    }
    if (!any_has_changed)
        return;

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->profile->has_changed)
            fleet_touch(fleet, RECORD_SANDBOX, sandbox);
}
