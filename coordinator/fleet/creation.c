#include "coordinator/fleet/creation.h"

#include "coordinator/access/tenants.h"
#include "coordinator/fleet/images.h"
#include "coordinator/fleet/labels.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/quota.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/choice.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "lib/policy/narrowing.h"

#define PORT_HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:${}"

/* A request's texts, in the form that a sandbox keeps them. */
typedef struct SandboxTexts {
    char *labels, *metadata, *network, *workload, *secrets;
} SandboxTexts;

static void sandbox_texts_done(SandboxTexts *texts) {
    free(texts->labels);
    free(texts->metadata);
    free(texts->network);
    free(texts->workload);
    free(texts->secrets);
}

SandboxRequest sandbox_request_defaults(void) {
    return (SandboxRequest){
        .image = DEFAULT_IMAGE,
        .channel = DEFAULT_CHANNEL,
        .machine = machine_defaults,
        .port_host = "",
        .budget = NO_BUDGET,
        .task_budget = NO_BUDGET,
    };
}

Sandbox *sandbox_make_record(const char *id, const char *name, const Node *node, usec_t now) {
    Sandbox *sandbox = record_new(RECORD_SANDBOX);

    STRING_COPY(sandbox->id, id);
    string_replace(&sandbox->name, name);
    sandbox->created_usec = now;
    sandbox_place(sandbox, node);
    sandbox_set_labels(sandbox, "{}");
    return sandbox;
}

static int format_texts(const Fleet *fleet, const Caller *caller, const SandboxRequest *request, SandboxTexts *texts,
                        Error *error) {
    _cleanup_json_ json_t *nothing = json_object();
    const Vector none = {0};
    int r;

    r = labels_change("{}", request->labels, &none, &texts->labels, error);
    if (r < 0)
        return r;

    r = metadata_format(request->metadata, &texts->metadata, error);
    if (r < 0)
        return r;

    r = narrowing_read(request->network ? request->network : nothing, &texts->network, error);
    if (r < 0)
        return r;

    r = workload_format(&request->workload, &texts->workload, error);
    if (r < 0)
        return r;

    return grants_change(fleet, caller, "", &request->secrets, &none, &texts->secrets, error);
}

static Sandbox *find_named(const Fleet *fleet, const Tenant *tenant, const char *name) {
    return tenant ? map_get(&tenant->sandboxes, name) : sorted_map_get(&fleet->sandboxes_by_name, name);
}

static int check_repeat(const Sandbox *sandbox, const char *owner, const SandboxRequest *request,
                        const SandboxTexts *texts, Error *error) {
    const Profile *profile = sandbox->settings.profile;
    bool is_same = streq(profile->owner, owner) &&
                   streq(full_name_last_part(profile->image), full_name_last_part(request->image)) &&
                   streq(profile->channel, request->channel) &&
                   streq(profile->policy, text_or(request->policy, profile->policy)) &&
                   machine_settings_equal(&profile->machine, &request->machine) &&
                   streq(profile->secrets, texts->secrets) && cost_equal(&profile->budget, &request->budget) &&
                   cost_equal(&profile->task_budget, &request->task_budget) &&
                   profile->idle_usec == request->idle_usec && profile->is_cold == request->is_cold &&
                   profile->expiry == request->expiry && profile->wake_usec == request->wake_usec &&
                   profile->ports == request->ports && streq(profile->port_host, request->port_host) &&
                   streq(profile->network, texts->network) && streq(sandbox->settings.metadata, texts->metadata) &&
                   streq(sandbox->settings.labels, texts->labels) && streq(sandbox->settings.workload, texts->workload);

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EEXIST, "a sandbox named %s is still being removed", sandbox->name);
    if (!is_same)
        return error_set(error, -EEXIST, "there is a different sandbox named %s already", sandbox->name);
    return 0;
}

/* Looks up what the request names. The profile points into those records. */
static int choose_profile(const Fleet *fleet, const Caller *caller, const SandboxRequest *request, Profile *profile,
                          const char **ret_kernel, Error *error) {
    bool has_default = !profile->tenant || list_contains(profile->tenant->policies, DEFAULT_POLICY);
    StoredPolicy *policy = has_default ? map_get(&fleet->policies, DEFAULT_POLICY) : NULL;
    _cleanup_free_ char *image_owner = NULL;
    Channel *channel;
    Image *image;
    int r;

    r = channel_find(fleet, request->channel, &channel, error);
    if (r < 0)
        return r;

    if (request->policy && policy_find(fleet, caller, request->policy, &policy, error) < 0)
        return -ENOENT;

    r = channel_check_kernel(fleet, channel, error);
    if (r < 0)
        return r;

    r = image_find(fleet, caller, profile->tenant, request->image, &image, error);
    if (r < 0)
        return r;

    image_owner = full_name_tenant(image->name);
    if (!isempty(image_owner) && !streq(image_owner, text_or(tenant_name(profile->tenant), "")))
        return error_set(error, -EINVAL, "image %s is only for the sandboxes of tenant %s", image->name, image_owner);

    profile->channel = channel->name;
    profile->policy = policy ? policy->name : "";
    profile->image = image->name;
    profile->image_digest = image->digest;
    profile->image_mib = howmany(image->size, MIB);
    *ret_kernel = channel_boot_kernel(channel);
    return 0;
}

static int add_sandbox(Fleet *fleet, const Caller *caller, Tenant *tenant, const SandboxRequest *request,
                       const SandboxTexts *texts, Sandbox **ret, Error *error) {
    Profile profile = {
        .owner = tenant ? tenant->id : caller->owner.hex,
        .tenant = tenant,
        .secrets = texts->secrets,
        .machine = request->machine,
        .budget = request->budget,
        .task_budget = request->task_budget,
        .idle_usec = request->idle_usec,
        .is_cold = request->is_cold,
        .expiry = request->expiry,
        .wake_usec = request->wake_usec,
        .network = texts->network,
        .ports = request->ports,
        .port_host = request->port_host,
    };
    Needs needs = {
        .machine = request->machine,
        .node = request->node,
        .tenant_budget = tenant && request->secrets.count > 0 ? tenant->open_offer : NULL,
        .hides_nodes = caller_check(caller, MAY_READ_FLEET, NULL) < 0,
    };
    Clock now = fleet_now(fleet);
    Id id = id_random();
    _cleanup_free_ char *name = full_name_make(tenant_name(tenant), text_or(request->name, id.hex));
    Sandbox *sandbox;
    Node *node;
    int r;

    r = choose_profile(fleet, caller, request, &profile, &needs.kernel, error);
    if (r < 0)
        return r;

    r = quota_check_new_sandbox(fleet, tenant, &request->machine, error);
    if (r < 0)
        return r;

    needs.image_mib = profile.image_mib;
    r = placement_choose(fleet, &needs, now, &node, error);
    if (r < 0)
        return r;

    sandbox = sandbox_make_record(id.hex, name, node, now.realtime);
    sandbox->drill = (uint32_t)request->drill;
    sandbox_set_profile(fleet, sandbox, &profile);
    sandbox_set_labels(sandbox, texts->labels);
    sandbox_set_metadata(sandbox, texts->metadata);
    sandbox_set_workload(sandbox, texts->workload);
    sandbox_set_lifetime(sandbox, request->lifetime_usec, now.realtime);
    order_move(sandbox, &(Move){.kernel = needs.kernel});
    fleet_add(fleet, RECORD_SANDBOX, sandbox);

    *ret = sandbox;
    return 1;
}

int sandbox_create(Fleet *fleet, const Caller *caller, const SandboxRequest *request, Sandbox **ret, Error *error) {
    Tenant *tenant = caller_tenant(fleet, caller);
    const char *bad_setting = machine_settings_find_bad(&request->machine);
    _cleanup_(sandbox_texts_done) SandboxTexts texts = {0};
    Sandbox *sandbox = NULL;
    int r;

    r = caller_check(caller, MAY_RUN, error);
    if (r < 0)
        return r;

    if (request->name && !name_is_valid(request->name))
        return argument_error(error, "name", "must be " NAME_RULE);
    if (bad_setting)
        return argument_error(error, bad_setting, "is out of range");
    if (!consists_of(request->port_host, PORT_HOST_CHARACTERS) && !isempty(request->port_host))
        return argument_error(error, "port_host", "must be a host name, such as localhost:${PORT}");
    if (request->tenant && tenant_find(fleet, caller, request->tenant, &tenant, error) < 0)
        return -ENOENT;

    r = format_texts(fleet, caller, request, &texts, error);
    if (r < 0)
        return r;

    if (request->name)
        sandbox = find_named(fleet, tenant, request->name);
    if (sandbox)
        r = check_repeat(sandbox, tenant ? tenant->id : caller->owner.hex, request, &texts, error);
    else
        r = add_sandbox(fleet, caller, tenant, request, &texts, &sandbox, error);
    if (r < 0)
        return r;

    caller_audit(fleet, caller, sandbox->name);
    *ret = sandbox;
    return r;
}

/* Whoever forks it gets its secrets and its policy, so they must be allowed to use those. */
static int check_fork(const Fleet *fleet, const Caller *caller, const Sandbox *original, const char *name,
                      Error *error) {
    const Profile *profile = original->settings.profile;
    _cleanup_strings_ Vector secrets = list_split(profile->secrets);
    _cleanup_free_ char *granted = NULL;
    int r;

    r = sandbox_check_change(caller, original, error);
    if (r < 0)
        return r;

    if (!name_is_valid(name))
        return argument_error(error, "name", "must be " NAME_RULE);
    if (find_named(fleet, profile->tenant, name))
        return error_set(error, -EEXIST, "there is a sandbox named %s already", name);
    if (!node_can_save(original->placement.node))
        return error_set(error, -EBUSY, "the agent of node %s is too old to fork a sandbox",
                         original->placement.node_name);

    if (!isempty(profile->policy) && policy_find(fleet, caller, profile->policy, &(StoredPolicy *){NULL}, NULL) < 0)
        return error_set(error, -EACCES, "sandbox %s has a policy that its tenant was not given", original->name);

    r = grants_change(fleet, caller, "", &secrets, &(Vector){0}, &granted, error);
    if (r < 0)
        return r;

    return quota_check_new_sandbox(fleet, profile->tenant, &profile->machine, error);
}

int sandbox_fork(Fleet *fleet, const Caller *caller, const Sandbox *original, const ForkRequest *request, Sandbox **ret,
                 Error *error) {
    Profile profile = *original->settings.profile;
    Needs needs = {
        .machine = profile.machine,
        .node = original->placement.node_name,
        .image_mib = profile.image_mib,
        .hides_nodes = caller_check(caller, MAY_READ_FLEET, NULL) < 0,
    };
    Clock now = fleet_now(fleet);
    usec_t ends = original->settings.expires_usec, lifetime = ends > 0 ? MAX(ends, now.realtime + 1) - now.realtime : 0;
    Id id = id_random();
    _cleanup_free_ char *name = full_name_make(tenant_name(profile.tenant), text_or(request->name, id.hex));
    Sandbox *sandbox;
    Node *node;
    int r;

    r = check_fork(fleet, caller, original, text_or(request->name, id.hex), error);
    if (r < 0)
        return r;

    r = sandbox_choose_boot_kernel(fleet, original, map_get(&fleet->channels, profile.channel), &needs.kernel, error);
    if (r < 0)
        return r;

    r = placement_choose(fleet, &needs, now, &node, error);
    if (r < 0)
        return error_prefix(error, r, "a fork must be on the node of its original");

    profile.budget = request->budget;
    profile.task_budget = request->task_budget;
    sandbox = sandbox_make_record(id.hex, name, node, now.realtime);
    sandbox_set_profile(fleet, sandbox, &profile);
    sandbox_set_labels(sandbox, original->settings.labels);
    sandbox_set_metadata(sandbox, original->settings.metadata);
    sandbox_set_workload(sandbox, original->settings.workload);
    sandbox_set_ancestry(sandbox, original);
    sandbox_set_lifetime(sandbox, request->lifetime_usec > 0 ? request->lifetime_usec : lifetime, now.realtime);
    order_move(sandbox, &(Move){.kernel = needs.kernel, .carries = true});
    fleet_add(fleet, RECORD_SANDBOX, sandbox);

    caller_audit(fleet, caller, original->name);
    *ret = sandbox;
    return 0;
}
