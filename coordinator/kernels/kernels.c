#include "coordinator/kernels/kernels.h"

#include "coordinator/journal/events.h"
#include "lib/base/text.h"
#include "lib/bundle/revocation.h"

#define DIGEST_PREFIX_MIN 6

int kernel_find(const Fleet *fleet, const char *reference, Kernel **ret, Error *error) {
    Kernel *found = NULL;

    MAP_FOREACH(Kernel, kernel, &fleet->kernels) {
        if (!streq(kernel->version, reference) && !streq(kernel->release, reference) &&
            !(strlen(reference) >= DIGEST_PREFIX_MIN && startswith(kernel->digest, reference)))
            continue;

        if (found)
            return error_set(error, -EINVAL,
                             "%s could be kernel " DIGEST_SHORT " or " DIGEST_SHORT "; name one by its digest",
                             reference, found->digest, kernel->digest);
        found = kernel;
    }
    if (!found)
        return error_set(error, -ENOENT, "no kernel %.80s has been published; see `refit kernel list`", reference);

    *ret = found;
    return 0;
}

bool kernel_is_usable(const Fleet *fleet, const char *digest) {
    return !isempty(digest) && !map_get(&fleet->revocations, digest);
}

bool kernel_is_older(const Fleet *fleet, const char *digest, const char *other_digest) {
    const Kernel *kernel = map_get(&fleet->kernels, digest), *other = map_get(&fleet->kernels, other_digest);
    KernelVersion version = {0}, other_version = {0};
    int order;

    if (!kernel || !other)
        return !other && !isempty(other_digest);

    kernel_version_parse(kernel->version, &version);
    kernel_version_parse(other->version, &other_version);
    order = kernel_version_compare(version, other_version);
    return order < 0 || (order == 0 && kernel->built_usec < other->built_usec);
}

const Rollout *rollout_that_condemned(const Fleet *fleet, const char *kernel) {
    const Rollout *found = NULL;

    VECTOR_FOREACH(const Rollout, rollout, &fleet->rollouts) {
        if (!streq(rollout->to_kernel, kernel) || rollout->keeps_kernels)
            continue;

        if (rollout->condemns_kernel)
            found = rollout;
        else if (rollout->state == ROLLOUT_DONE)
            found = NULL;
    }
    return found;
}

static void add_revocation(Fleet *fleet, const Caller *caller, const Kernel *kernel, const Revocation *given) {
    _cleanup_free_ char *subject = xasprintf("kernel " DIGEST_SHORT, kernel->digest);
    _cleanup_free_ char *detail = xasprintf("%s revoked Linux %s%s%s", caller->name, kernel->release,
                                            isempty(given->reason) ? "" : ": ", given->reason);
    Revocation *revocation = record_new(RECORD_REVOCATION);

    string_replace(&revocation->kernel, kernel->digest);
    string_replace(&revocation->signature, given->signature);
    string_replace_disarmed(&revocation->reason, given->reason);
    string_replace(&revocation->author, caller->name);
    revocation->revoked_usec = fleet_now(fleet).realtime;
    fleet_add(fleet, RECORD_REVOCATION, revocation);
    event_add(fleet, &(Event){.kind = EVENT_KERNEL_REVOKED, .subject = subject, .detail = detail},
              revocation->revoked_usec);
}

int kernel_revoke(Fleet *fleet, const Caller *caller, const Kernel *kernel, const Revocation *given,
                  const Keyring *trusted, Error *error) {
    Revocation *earlier = map_get(&fleet->revocations, kernel->digest);
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (revocation_verify(trusted, kernel->digest, given->signature, error) < 0)
        return error_prefix(error, -EINVAL, "the revocation is refused");
    if (!earlier && fleet->revocations.count >= REVOCATIONS_MAX)
        return error_set(error, -EBUSY, "%d kernels are revoked, which is the limit", REVOCATIONS_MAX);

    if (earlier) {
        string_replace(&earlier->signature, given->signature);
        fleet_save(fleet, RECORD_REVOCATION, earlier);
    } else
        add_revocation(fleet, caller, kernel, given);
    caller_audit(fleet, caller, kernel->digest);
    return 0;
}
