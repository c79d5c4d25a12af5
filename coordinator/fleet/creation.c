/* A request's texts, in the form that a sandbox keeps them. */
#include "coordinator/fleet/creation.h"

#include "coordinator/fleet/images.h"
#include "coordinator/fleet/labels.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/secrets/grants.h"
#include "lib/base/text.h"

typedef struct SandboxTexts {
    char *labels, *workload, *secrets;
} SandboxTexts;

static void sandbox_texts_done(SandboxTexts *texts) {
    free(texts->labels);
    free(texts->workload);
    free(texts->secrets);
}

SandboxRequest sandbox_request_defaults(void) {
    return (SandboxRequest){
        .image = DEFAULT_IMAGE,
        .channel = DEFAULT_CHANNEL,
        .machine = machine_defaults,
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
    const Vector none = {0};
    int r;

    r = labels_change("{}", request->labels, &none, &texts->labels, error);
    if (r < 0)
        return r;

    r = workload_format(&request->workload, &texts->workload, error);
    if (r < 0)
        return r;

    return grants_change(fleet, caller, "", &request->secrets, &none, &texts->secrets, error);
}

static int check_repeat(const Sandbox *sandbox, const Caller *caller, const SandboxRequest *request,
                        const SandboxTexts *texts, Error *error) {
    const Profile *profile = sandbox->settings.profile;
    bool is_same = streq(profile->owner, caller->id.hex) && streq(profile->image, request->image) &&
                   streq(profile->channel, request->channel) &&
                   streq(profile->policy, text_or(request->policy, profile->policy)) &&
                   machine_settings_equal(&profile->machine, &request->machine) &&
                   streq(profile->secrets, texts->secrets) && cost_equal(&profile->budget, &request->budget) &&
                   cost_equal(&profile->task_budget, &request->task_budget) &&
                   streq(sandbox->settings.labels, texts->labels) && streq(sandbox->settings.workload, texts->workload);

    if (sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED)
        return error_set(error, -EEXIST, "a sandbox named %s is still being removed", sandbox->name);
    if (!is_same)
        return error_set(error, -EEXIST, "there is a different sandbox named %s already", sandbox->name);
    return 0;
}

/* Looks up what the request names. The profile points into those records. */
static int choose_profile(const Fleet *fleet, const SandboxRequest *request, Profile *profile, const char **ret_kernel,
                          Error *error) {
    StoredPolicy *policy = map_get(&fleet->policies, DEFAULT_POLICY);
    Channel *channel;
    Image *image;
    int r;

    r = channel_find(fleet, request->channel, &channel, error);
    if (r < 0)
        return r;

    if (request->policy && policy_find(fleet, request->policy, &policy, error) < 0)
        return -ENOENT;

    r = channel_check_kernel(fleet, channel, error);
    if (r < 0)
        return r;

    r = image_find(fleet, request->image, &image, error);
    if (r < 0)
        return r;

    profile->channel = channel->name;
    profile->policy = policy ? policy->name : "";
    profile->image = image->name;
    profile->image_digest = image->digest;
    *ret_kernel = channel_boot_kernel(channel);
    return 0;
}

static int add_sandbox(Fleet *fleet, const Caller *caller, const SandboxRequest *request, const SandboxTexts *texts,
                       Sandbox **ret, Error *error) {
    Profile profile = {
        .owner = caller->id.hex,
        .secrets = texts->secrets,
        .machine = request->machine,
        .budget = request->budget,
        .task_budget = request->task_budget,
    };
    Needs needs = {.machine = request->machine, .node = request->node};
    Clock now = fleet_now(fleet);
    Id id = id_random();
    Sandbox *sandbox;
    Node *node;
    int r;

    r = choose_profile(fleet, request, &profile, &needs.kernel, error);
    if (r < 0)
        return r;

    r = placement_choose(fleet, &needs, now, &node, error);
    if (r < 0)
        return r;

    sandbox = sandbox_make_record(id.hex, text_or(request->name, id.hex), node, now.realtime);
    sandbox->drill = (uint32_t)request->drill;
    sandbox_set_profile(fleet, sandbox, &profile);
    sandbox_set_labels(sandbox, texts->labels);
    sandbox_set_workload(sandbox, texts->workload);
    sandbox_set_lifetime(fleet, sandbox, request->lifetime_usec, now.realtime);
    order_move(sandbox, &(Move){.kernel = needs.kernel});
    fleet_add(fleet, RECORD_SANDBOX, sandbox);

    *ret = sandbox;
    return 1;
}

int sandbox_create(Fleet *fleet, const Caller *caller, const SandboxRequest *request, Sandbox **ret, Error *error) {
    Sandbox *sandbox = request->name ? map_get(&fleet->sandboxes_by_name, request->name) : NULL;
    const char *bad_setting = machine_settings_find_bad(&request->machine);
    _cleanup_(sandbox_texts_done) SandboxTexts texts = {0};
    int r;

    r = caller_check(caller, MAY_RUN, error);
    if (r < 0)
        return r;

    if (request->name && !name_is_valid(request->name))
        return argument_error(error, "name", "must be " NAME_RULE);
    if (bad_setting)
        return argument_error(error, bad_setting, "is out of range");

    r = format_texts(fleet, caller, request, &texts, error);
    if (r < 0)
        return r;

    if (sandbox)
        r = check_repeat(sandbox, caller, request, &texts, error);
    else
        r = add_sandbox(fleet, caller, request, &texts, &sandbox, error);
    if (r < 0)
        return r;

    caller_audit(fleet, caller, sandbox->name);
    *ret = sandbox;
    return r;
}
