#include "coordinator/fleet/containment.h"

#include "lib/base/text.h"

static const StoredPolicy *find_own(const Fleet *fleet, const Profile *profile) {
    return profile->narrowed_policy ? profile->narrowed_policy : map_get(&fleet->policies, profile->policy);
}

static const StoredPolicy *narrow(Fleet *fleet, const StoredPolicy *own, const StoredPolicy *other) {
    _cleanup_free_ char *key = xasprintf("%s %s", own ? own->digest : "", other ? other->digest : "");
    StoredPolicy *both = map_get(&fleet->narrowed_policies, key);

    if (!both) {
        both = record_new(RECORD_POLICY);
        string_replace(&both->name, key);
        policy_set_text(both, policy_meet_texts("", own ? own->text : "", other ? other->text : ""));
        map_put(&fleet->narrowed_policies, both->name, both);
    }
    return both;
}

static Vector list_contained_kernels(const Fleet *fleet, const Sandbox *sandbox) {
    _cleanup_strings_ Vector digests = list_split(sandbox->order.possible_kernels);
    Vector kernels = {0};

    strings_add(&digests, sandbox->reported.kernel);
    VECTOR_FOREACH(const char, digest, &digests) {
        const Kernel *kernel = map_get(&fleet->kernels, digest);

        if (kernel && !isempty(kernel->containment))
            vector_push(&kernels, kernel);
    }
    return kernels;
}

static const StoredPolicy *find_narrowed(Fleet *fleet, const Sandbox *sandbox) {
    _cleanup_vector_ Vector kernels = list_contained_kernels(fleet, sandbox);
    const StoredPolicy *policy = find_own(fleet, sandbox->settings.profile);
    _cleanup_strings_ Vector applied = {0};

    VECTOR_FOREACH(const Kernel, kernel, &kernels) {
        _cleanup_strings_ Vector names = list_split(kernel->containment);

        VECTOR_FOREACH(const char, name, &names)
            if (!strings_contain(&applied, name)) {
                policy = narrow(fleet, policy, map_get(&fleet->policies, name));
                strings_add(&applied, name);
            }
    }
    return applied.count > 0 ? policy : NULL;
}

/* Owners choose what narrows their sandboxes, and so could have any number of these made. */
static void drop_unused(Fleet *fleet) {
    _cleanup_(map_done) Map all = TAKE_STRUCT(fleet->narrowed_policies);

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->narrowed_policy && map_remove(&all, sandbox->narrowed_policy->name))
            map_put(&fleet->narrowed_policies, sandbox->narrowed_policy->name, sandbox->narrowed_policy);
    MAP_FOREACH(StoredPolicy, policy, &all)
        record_free(RECORD_POLICY, policy);
    fleet->narrowed_policies_max = 4 * fleet->narrowed_policies.count;
}

static void set_narrowed(Fleet *fleet, Sandbox *sandbox, const StoredPolicy *policy) {
    fleet->contained -= sandbox->narrowed_policy != NULL;
    fleet->contained += policy != NULL;
    sandbox->narrowed_policy = policy;
}

void containment_note(Fleet *fleet, Change change, RecordKind kind, void *record) {
    bool had_containment = fleet->has_containment;

    if (fleet->narrowed_policies.count > fleet->narrowed_policies_max + POLICIES_MAX)
        drop_unused(fleet);
    if (kind == RECORD_SANDBOX)
        set_narrowed(fleet, record,
                     fleet->has_containment && change != CHANGE_DELETED ? find_narrowed(fleet, record) : NULL);
    if (kind != RECORD_KERNEL && kind != RECORD_POLICY)
        return;

    fleet->has_containment = false;
    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        fleet->has_containment |= !isempty(kernel->containment);
    if (!had_containment && !fleet->has_containment)
        return;

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->narrowed_policy != find_narrowed(fleet, sandbox))
            fleet_touch(fleet, RECORD_SANDBOX, sandbox);
}

const Kernel *sandbox_contained_kernel(const Fleet *fleet, const Sandbox *sandbox) {
    _cleanup_vector_ Vector kernels = fleet->has_containment ? list_contained_kernels(fleet, sandbox) : (Vector){0};

    return kernels.count > 0 ? kernels.items[0] : NULL;
}

const StoredPolicy *sandbox_policy_in_force(const Fleet *fleet, const Sandbox *sandbox) {
    return sandbox->narrowed_policy ? sandbox->narrowed_policy : find_own(fleet, sandbox->settings.profile);
}
