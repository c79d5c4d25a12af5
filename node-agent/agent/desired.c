#include "node-agent/agent/desired.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/bundle/revocation.h"
#include "lib/link/link.h"

/* The policy's text, or NULL if the message lacks it. */
static const char *find_policy(const Desired *desired, const char *digest) {
    for (size_t i = 0; i < MIN(desired->n_policies, NODE_SANDBOXES_MAX); i++)
        if (streq(desired->policies[i]->digest, digest) && strlen(desired->policies[i]->text) <= POLICY_SIZE_MAX)
            return desired->policies[i]->text;
    return isempty(digest) ? "" : NULL;
}

static int check_desired(const Desired *desired, Error *error) {
    if (desired->n_sandboxes > NODE_SANDBOXES_MAX)
        return error_set(error, -EBADMSG, "it names more than %d sandboxes", NODE_SANDBOXES_MAX);
    if (desired->n_kernels > NODE_KERNELS_MAX)
        return error_set(error, -EBADMSG, "it names more than %d kernels", NODE_KERNELS_MAX);
    if (desired->n_revocations > REVOCATIONS_MAX)
        return error_set(error, -EBADMSG, "it revokes more than %d kernels", REVOCATIONS_MAX);

    if (!isempty(desired->spare_kernel) && !digest_is_valid(desired->spare_kernel))
        return error_set(error, -EBADMSG, "its kernel for spares is not a digest");

    for (size_t i = 0; i < desired->n_kernels; i++)
        if (!digest_is_valid(desired->kernels[i]))
            return error_set(error, -EBADMSG, "\"%.80s\" is not a kernel's digest", desired->kernels[i]);

    return 0;
}

static int read_order(const SandboxSpec *order, const char *policy, Spec *ret, Error *error) {
    if (!policy)
        return error_set(error, -EBADMSG, "its policy is missing or too large");
    if (!allowance_is_sane(order->allowance))
        return error_set(error, -EBADMSG, "its secrets are out of bounds");

    return spec_from_message(order, ret, error);
}

/* A policy and an allowance each stand on their own, and apply even if the rest of the order is not understood. So
 * access can still be taken away from a sandbox that is held up. */
static void take_access(Reconciler *reconciler, const SandboxSpec *order, const char *policy) {
    if (policy)
        filter_control_set_policy(&reconciler->filter, order->id, policy);
    if (allowance_is_sane(order->allowance) && !message_find_unknown_fields(order->allowance))
        broker_control_set_allowance(&reconciler->broker, order->id, order->allowance, order->tenant_budget);
}

static void take_order(Reconciler *reconciler, const SandboxSpec *order, const char *policy) {
    Sandbox *sandbox = map_get(&reconciler->sandboxes, order->id);
    Error error;
    Spec spec;

    if (!id_is_valid(order->id)) {
        log_warning("ignoring an order for \"%.64s\", which is not a sandbox's id", order->id);
        return;
    }

    if (!sandbox)
        sandbox = reconciler_add(reconciler, sandbox_new_placeholder(&reconciler->host, order->id));

    if (read_order(order, policy, &spec, &error) < 0)
        sandbox_refuse_order(sandbox, order->quarantined, error.message);
    else
        sandbox_take_order(sandbox, &spec, order->workload);

    take_access(reconciler, order, policy);

    /* Also for an order that was refused, or the coordinator would see drift and send it again without end. */
    sandbox->desired_hash = link_hash_message(order);
    reconciler_wake(reconciler, sandbox);
}

/* A sandbox that the coordinator no longer names is left exactly as it is, unless it is gone already. */
void desired_drop_forgotten(Reconciler *reconciler) {
    /* Backwards, because the last entry takes the place of one that is removed. */
    for (size_t i = reconciler->sandboxes.count; i-- > 0;) {
        Sandbox *sandbox = reconciler->sandboxes.entries[i].value;

        if (sandbox->desired_hash != 0 || (sandbox->journal.phase != PHASE_REMOVED && !sandbox_is_placeholder(sandbox)))
            continue;

        filter_control_forget(&reconciler->filter, sandbox->journal.spec.id.hex);
        broker_control_forget(&reconciler->broker, sandbox->journal.spec.id.hex);
        vector_remove(&reconciler->awake, sandbox);
        sandbox_free(map_remove(&reconciler->sandboxes, sandbox->journal.spec.id.hex));
    }
}

int desired_take(Reconciler *reconciler, const Desired *desired, Error *error) {
    Cache *cache = &reconciler->host.cache;
    int r;

    if (!desired->snapshot && desired->generation <= reconciler->generation)
        return 0;

    r = check_desired(desired, error);
    if (r < 0)
        return r;

    if (desired->snapshot)
        MAP_FOREACH(Sandbox, sandbox, &reconciler->sandboxes)
            sandbox->desired_hash = 0;
    for (size_t i = 0; i < desired->n_forgotten; i++) {
        Sandbox *sandbox = map_get(&reconciler->sandboxes, desired->forgotten[i]);

        if (sandbox)
            sandbox->desired_hash = 0;
    }

    for (size_t i = 0; i < desired->n_sandboxes; i++)
        take_order(reconciler, desired->sandboxes[i], find_policy(desired, desired->sandboxes[i]->policy));
    if (desired->snapshot || desired->n_forgotten > 0)
        desired_drop_forgotten(reconciler);
    if (desired->snapshot)
        revocations_take(&cache->revoked, cache->trusted, desired->revocations, desired->n_revocations);

    strings_done(&reconciler->kernels);
    for (size_t i = 0; i < desired->n_kernels; i++)
        strings_add(&reconciler->kernels, desired->kernels[i]);

    STRING_COPY(reconciler->spare_kernel.hex, desired->spare_kernel);
    reconciler->generation = desired->generation;
    reconciler->has_snapshot |= desired->snapshot;
    reconciler->looks_at_all |= desired->snapshot;
    watch_trigger(&reconciler->pass);
    return 0;
}

/* A clearance that ends too far ahead was counted from the clock of this host's previous boot, and is ignored. */
void desired_take_clearance(Reconciler *reconciler, const Clearance *clearance) {
    if (clearance->until_usec > now_monotonic() + CLEARANCE_USEC)
        return;

    for (size_t i = 0; i < clearance->n_sandboxes; i++) {
        Sandbox *sandbox = map_get(&reconciler->sandboxes, clearance->sandboxes[i]);

        if (sandbox)
            sandbox->clearance_until_usec = MAX(sandbox->clearance_until_usec, clearance->until_usec);
    }
    watch_trigger(&reconciler->pass);
}
