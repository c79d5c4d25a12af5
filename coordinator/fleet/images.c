#include "coordinator/fleet/images.h"

#include "coordinator/access/tenants.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "lib/link/link.h"

/* NULL for a shared image. */
static Tenant *find_owner(const Fleet *fleet, const char *full_name) {
    _cleanup_free_ char *name = full_name_tenant(full_name);

    return map_get(&fleet->tenants_by_name, name);
}

/* A name with no tenant in it is taken to be one of `tenant`'s. */
static char *complete_name(const Tenant *tenant, const char *name) {
    return full_name_make(strchr(name, '@') ? NULL : tenant_name(tenant), name);
}

bool image_is_visible(const Fleet *fleet, const Caller *caller, const Image *image) {
    const Tenant *tenant = caller_tenant(fleet, caller);

    return !tenant || find_owner(fleet, image->name) == tenant || list_contains(tenant->images, image->name);
}

int image_find(const Fleet *fleet, const Caller *caller, const Tenant *tenant, const char *name, Image **ret,
               Error *error) {
    _cleanup_free_ char *own_name = complete_name(tenant, name);
    Image *image = map_get(&fleet->images, own_name);

    if (!image)
        image = map_get(&fleet->images, name);
    if (!image || !image_is_visible(fleet, caller, image))
        return error_set(error, -ENOENT, "there is no image %.130s; see `refit image list` and `refit image import`",
                         name);

    *ret = image;
    return 0;
}

static size_t count_shared(const Fleet *fleet) {
    size_t count = fleet->images.count;

    MAP_FOREACH(const Tenant, tenant, &fleet->tenants)
        count -= tenant->image_count;
    return count;
}

/* An image that was replaced still takes room while a sandbox has it. */
static uint64_t count_kept_mib(const Fleet *fleet, const Tenant *tenant, const Image *replaced) {
    _cleanup_(map_done) Map counted = {0};
    uint64_t mib = 0;

    MAP_FOREACH(const Image, image, &fleet->images)
        if (image != replaced && find_owner(fleet, image->name) == tenant) {
            map_put(&counted, image->digest, image);
            mib += howmany(image->size, MIB);
        }
    MAP_FOREACH(const Profile, profile, &fleet->profiles)
        if (profile->tenant == tenant && strchr(profile->image, '@') && !map_get(&counted, profile->image_digest)) {
            map_put(&counted, profile->image_digest, profile);
            mib += profile->image_mib;
        }
    return mib;
}

int image_check_add(const Fleet *fleet, const Caller *caller, const char *name, uint64_t *ret_size_max, Error *error) {
    _cleanup_free_ char *full_name = complete_name(caller_tenant(fleet, caller), name),
                        *owner = full_name_tenant(full_name);
    const Image *old = map_get(&fleet->images, full_name);
    Tenant *tenant = NULL;
    uint64_t quota;
    int r;

    r = caller_check(caller, MAY_RUN, error);
    if (r < 0)
        return r;

    if (!full_name_is_valid(name))
        return error_set(error, -EINVAL, "a name must be " NAME_RULE);
    if (!isempty(owner) && tenant_find(fleet, caller, owner, &tenant, error) < 0)
        return -ENOENT;
    if (!tenant && caller->role == ROLE_RUNNER)
        return error_set(error, -ENOKEY, "this token's tenant was removed");

    if (!old && tenant && tenant->image_count >= TENANT_IMAGES_MAX)
        return error_set(error, -EBUSY, "tenant %s has %d images, which is the limit", tenant->name, TENANT_IMAGES_MAX);
    if (!old && !tenant && count_shared(fleet) >= IMAGES_MAX)
        return error_set(error, -EBUSY, "there are %d images, which is the limit", IMAGES_MAX);

    quota = tenant ? tenant->quota.of[QUOTA_IMAGES_MIB] : IMAGE_SIZE_MAX / MIB;
    *ret_size_max = MIN((quota - MIN(quota, tenant ? count_kept_mib(fleet, tenant, old) : 0)) * MIB, IMAGE_SIZE_MAX);
    return 0;
}

int image_add(Fleet *fleet, const Caller *caller, const Image *given, Image **ret, Error *error) {
    _cleanup_free_ char *full_name = complete_name(caller_tenant(fleet, caller), given->name);
    Image *old = map_get(&fleet->images, full_name), *image;
    bool is_new = !old;
    uint64_t size_max;
    int r;

    r = image_check_add(fleet, caller, given->name, &size_max, error);
    if (r < 0)
        return r;

    if (given->size > size_max)
        return error_set(error, -EFBIG, "the image takes %s, and the quota for images has %s left",
                         FORMAT_SIZE(given->size), FORMAT_SIZE(size_max));

    if (old)
        fleet_delete(fleet, RECORD_IMAGE, old);

    image = record_copy(RECORD_IMAGE, given);
    string_replace(&image->name, full_name);
    image->imported_usec = fleet_now(fleet).realtime;
    fleet_add(fleet, RECORD_IMAGE, image);
    caller_audit(fleet, caller, full_name);

    *ret = image;
    return is_new;
}

static const Sandbox *find_user(const Fleet *fleet, const Image *image) {
    const Tenant *tenant = find_owner(fleet, image->name);

    MAP_FOREACH(const Sandbox, sandbox, tenant ? &tenant->sandboxes : &fleet->sandboxes)
        if (streq(sandbox->settings.profile->image, image->name))
            return sandbox;
    return NULL;
}

int image_remove(Fleet *fleet, const Caller *caller, Image *image, Error *error) {
    const Sandbox *user;
    int r;

    r = caller_check(caller, MAY_RUN, error);
    if (r < 0)
        return r;

    if (caller->role == ROLE_RUNNER && find_owner(fleet, image->name) != caller_tenant(fleet, caller))
        return error_set(error, -EACCES, "image %s is shared, so only an operator may remove it", image->name);

    user = find_user(fleet, image);
    if (user)
        return error_set(error, -EBUSY, "sandbox %s was made from image %s", user->name, image->name);

    caller_audit(fleet, caller, image->name);
    tenants_forget(fleet, RECORD_IMAGE, image->name);
    fleet_delete(fleet, RECORD_IMAGE, image);
    return 0;
}

Map images_list_used(const Fleet *fleet) {
    Map digests = {0};

    MAP_FOREACH(const Image, image, &fleet->images)
        map_put(&digests, image->digest, image);
    MAP_FOREACH(const Profile, profile, &fleet->profiles)
        map_put(&digests, profile->image_digest, profile);
    return digests;
}

int image_check_fetch(const Fleet *fleet, const Caller *caller, const char *digest, Error *error) {
    const Node *node = map_get(&fleet->nodes, caller->name);
    int r;

    r = caller_check(caller, MAY_ACT_AS_NODE, error);
    if (r < 0)
        return r;

    MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes)
        if (streq(sandbox->settings.profile->image_digest, digest))
            return 0;

    MAP_FOREACH(const Relocation, relocation, &fleet->relocations) {
        const Sandbox *sandbox = map_get(&fleet->sandboxes, relocation->sandbox);

        if (relocation->target == node && relocation->stage < RELOCATION_LANDING && sandbox &&
            streq(sandbox->settings.profile->image_digest, digest))
            return 0;
    }
    return error_set(error, -ENOENT, "no sandbox on this node uses image %.80s", digest);
}
