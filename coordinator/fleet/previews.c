#include "coordinator/fleet/previews.h"

#include "coordinator/fleet/sandboxes.h"
#include "lib/base/text.h"

static bool is_live(const Fleet *fleet, const Preview *preview) {
    Digest token_hash;

    STRING_COPY(token_hash.hex, preview->token_hash);
    return fleet_now(fleet).realtime < preview->expires_usec && map_get(&fleet->sandboxes, preview->sandbox) &&
           token_hash_is_live(fleet, &token_hash);
}

const Preview *preview_find(const Fleet *fleet, const char *label) {
    const Preview *preview = map_get(&fleet->previews, label);

    return preview && is_live(fleet, preview) ? preview : NULL;
}

static int compare_ports(const void *a, const void *b) {
    return CMP(((const Preview *)a)->port, ((const Preview *)b)->port);
}

Vector previews_of(const Fleet *fleet, const Sandbox *sandbox) {
    Vector previews = {0};

    MAP_FOREACH(const Preview, preview, &fleet->previews)
        if (streq(preview->sandbox, sandbox->id) && is_live(fleet, preview))
            vector_push(&previews, preview);
    vector_sort(&previews, compare_ports);
    return previews;
}

static Preview *find_port(const Vector *previews, uint64_t port) {
    VECTOR_FOREACH(Preview, preview, previews)
        if (preview->port == port)
            return preview;
    return NULL;
}

static char *make_random_text(void) {
    return xasprintf("%s%s", id_random().hex, id_random().hex);
}

int preview_create(Fleet *fleet, const Caller *caller, const Sandbox *sandbox, const PreviewWish *wish, Preview **ret,
                   char **ret_key, Error *error) {
    _cleanup_vector_ Vector others = previews_of(fleet, sandbox);
    Preview *earlier = find_port(&others, wish->port), *preview;
    usec_t now = fleet_now(fleet).realtime;
    int r;

    r = sandbox_check_change(caller, sandbox, error);
    if (r < 0)
        return r;

    if (earlier)
        fleet_delete(fleet, RECORD_PREVIEW, earlier);
    else if (others.count >= PREVIEWS_PER_SANDBOX_MAX)
        return error_set(error, -EBUSY, "sandbox %s has %d previews, which is the limit; withdraw one", sandbox->name,
                         PREVIEWS_PER_SANDBOX_MAX);

    *ret_key = wish->is_public ? NULL : make_random_text();
    preview = record_new(RECORD_PREVIEW);
    free(TAKE_VALUE(preview->label, make_random_text()));
    string_replace(&preview->origin, wish->origin);
    string_replace(&preview->sandbox, sandbox->id);
    string_replace(&preview->key_hash, *ret_key ? digest_of(*ret_key, strlen(*ret_key)).hex : "");
    string_replace(&preview->token_hash, caller->token_hash.hex);
    preview->port = (uint32_t)wish->port;
    preview->created_usec = now;
    preview->expires_usec = now + wish->lifetime_usec;
    fleet_add(fleet, RECORD_PREVIEW, preview);
    caller_audit(fleet, caller, sandbox->name);

    *ret = preview;
    return 0;
}

int preview_withdraw(Fleet *fleet, const Caller *caller, const Sandbox *sandbox, uint64_t port, Error *error) {
    _cleanup_vector_ Vector previews = previews_of(fleet, sandbox);
    Preview *preview = find_port(&previews, port);
    int r;

    r = sandbox_check_caller(caller, sandbox, error);
    if (r < 0)
        return r;

    if (!preview)
        return error_set(error, -ENOENT, "sandbox %s has no preview of that port", sandbox->name);

    fleet_delete(fleet, RECORD_PREVIEW, preview);
    caller_audit(fleet, caller, sandbox->name);
    return 0;
}

void previews_prune(Fleet *fleet) {
    /* Backwards, because the last entry takes the place of one that is deleted. */
    for (size_t i = fleet->previews.count; i-- > 0;)
        if (!is_live(fleet, fleet->previews.entries[i].value))
            fleet_delete(fleet, RECORD_PREVIEW, fleet->previews.entries[i].value);
}
