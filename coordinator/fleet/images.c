#include "coordinator/fleet/images.h"

#include "lib/base/text.h"

int image_find(const Fleet *fleet, const char *name, Image **ret, Error *error) {
    Image *image = map_get(&fleet->images, name);

    if (!image)
        return error_set(error, -ENOENT, "there is no image %.80s; see `refit image list` and `refit image import`",
                         name);

    *ret = image;
    return 0;
}

int image_add(Fleet *fleet, const Caller *caller, const char *name, const Digest *digest, uint64_t size, Image **ret,
              Error *error) {
    Image *old = map_get(&fleet->images, name), *image;
    bool is_new = !old;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (is_new && fleet->images.count >= IMAGES_MAX)
        return error_set(error, -EBUSY, "there are %d images, which is the limit", IMAGES_MAX);

    image = record_new(RECORD_IMAGE);
    string_replace(&image->name, name);
    string_replace(&image->digest, digest->hex);
    image->size = size;
    image->imported_usec = fleet_now(fleet).realtime;
    fleet_add(fleet, RECORD_IMAGE, image);
    record_free(RECORD_IMAGE, old);
    caller_audit(fleet, caller, name);

    *ret = image;
    return is_new;
}

int image_remove(Fleet *fleet, const Caller *caller, Image *image, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (streq(sandbox->settings.profile->image, image->name))
            return error_set(error, -EBUSY, "sandbox %s was made from image %s", sandbox->name, image->name);

    caller_audit(fleet, caller, image->name);
    fleet_delete(fleet, RECORD_IMAGE, image);
    return 0;
}

bool image_is_used(const Fleet *fleet, const char *digest) {
    MAP_FOREACH(const Image, image, &fleet->images)
        if (streq(image->digest, digest))
            return true;
    MAP_FOREACH(const Profile, profile, &fleet->profiles)
        if (streq(profile->image_digest, digest))
            return true;
    return false;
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
    return error_set(error, -ENOENT, "no sandbox on this node uses image %.80s", digest);
}
