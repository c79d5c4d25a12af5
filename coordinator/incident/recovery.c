#include "coordinator/incident/recovery.h"

#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/incident/incidents.h"
#include "coordinator/incident/quarantine.h"
#include "coordinator/journal/alarms.h"
#include "coordinator/journal/audit.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/kernels.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/text.h"

#define ACTOR_RESTORE "(restore)"

typedef struct Inventory {
    Fleet *fleet;
    const Node *node;
    const Report *report;
    Caller caller;
    usec_t now;
} Inventory;

static void raise_alarm(const Inventory *inventory, const char *kind, const char *name, const char *detail) {
    _cleanup_free_ char *subject = xasprintf("%s %s", kind, name);

    alarm_raise(inventory->fleet, ALARM_BACKUP_OUTDATED, subject, detail, inventory->now);
}

static void keep_quarantine(const Inventory *inventory, Sandbox *sandbox) {
    const Response response = {
        .incident = incident_for_alarm(inventory->fleet, ALARM_BACKUP_OUTDATED, "Quarantines from after the backup",
                                       ACTOR_RESTORE, inventory->now),
        .actor = ACTOR_RESTORE,
        .reason = "its node has it in quarantine",
        .now = inventory->now,
    };

    quarantine_sandbox(inventory->fleet, sandbox, &response);
}

static bool has_had_rollout_since(const Fleet *fleet, const Channel *channel, usec_t time) {
    VECTOR_FOREACH(const Rollout, rollout, &fleet->rollouts)
        if (rollout->started_usec > time && streq(rollout->channel, channel->name))
            return true;
    return false;
}

/* One node's word does not pick the kernel for all, so the channel boots nothing older until an operator has. */
static void hold_channel(const Inventory *inventory, const char *name, const char *kernel) {
    Fleet *fleet = inventory->fleet;
    Channel *channel = map_get(&fleet->channels, name);
    _cleanup_free_ char *detail = NULL;

    if (streq(kernel, channel->newer_kernel) || !kernel_is_older(fleet, channel_boot_kernel(channel), kernel) ||
        kernel_is_older(fleet, kernel, channel->newer_kernel) ||
        has_had_rollout_since(fleet, channel, inventory->node->restored_usec))
        return;

    channel_hold(fleet, channel, kernel);
    detail = xasprintf("node %s has its sandboxes on the newer kernel " DIGEST_SHORT
                       ", so nothing boots the backup's; say which is right with `refit rollout start`",
                       inventory->node->name, kernel);
    raise_alarm(inventory, "channel", channel->name, detail);
}

static void keep_kernel(const Inventory *inventory, Sandbox *sandbox, const SandboxSpec *shown) {
    if (streq(shown->kernel, sandbox->order.last_kernel) ||
        !kernel_is_older(inventory->fleet, sandbox->order.last_kernel, shown->kernel))
        return;

    /* One that runs says so in its own report. */
    if (shown->goal != SANDBOX_SPEC__GOAL__RUNNING || !map_get(&inventory->fleet->kernels, shown->kernel))
        order_set_last_kernel(sandbox, shown->kernel);
    hold_channel(inventory, sandbox_channel(sandbox), shown->kernel);
}

/* "" if the report lacks it. */
static const char *find_policy_text(const Report *report, const char *digest) {
    for (size_t i = 0; i < MIN(report->n_policies, POLICIES_MAX); i++)
        if (streq(report->policies[i]->digest, digest) && strlen(report->policies[i]->text) <= POLICY_SIZE_MAX)
            return report->policies[i]->text;
    return "";
}

/* Each edition that nodes show has an alarm of its own, and so narrows the policy only once. */
static void narrow_policy(const Inventory *inventory, const StoredPolicy *stored, const char *text) {
    Digest digest = digest_of(text, strlen(text));
    _cleanup_free_ char *name = xstrdup(stored->name), *both = NULL;
    _cleanup_free_ char *subject = xasprintf("policy %s, edition " DIGEST_SHORT, name, digest.hex);
    _cleanup_(policy_done) Policy policy = {0};
    bool was_applied_since =
        stored->applied_usec > inventory->node->restored_usec && !streq(stored->author, ACTOR_RESTORE);
    const Alarm *alarm = alarm_find(inventory->fleet, ALARM_BACKUP_OUTDATED, subject);

    if (streq(stored->text, text) || was_applied_since || (alarm && alarm->last_usec > inventory->node->restored_usec))
        return;

    both = policy_meet_texts(name, stored->text, text);
    policy_parse(both, &policy, NULL);
    STRING_COPY(policy.name, name);
    policy_apply(inventory->fleet, &inventory->caller, &policy, NULL);
    alarm_raise(inventory->fleet, ALARM_BACKUP_OUTDATED, subject,
                "a node has another edition than the backup, so it allows only what both do; apply it again",
                inventory->now);
}

/* The name of the policy that the sandbox is to have, or "". The caller frees it. */
static char *keep_policy(const Inventory *inventory, const Sandbox *sandbox, const SandboxSpec *shown) {
    const StoredPolicy *in_force = sandbox_policy_in_force(inventory->fleet, sandbox), *stored = NULL;
    const char *text = find_policy_text(inventory->report, shown->policy);
    _cleanup_(policy_done) Policy policy = {0};

    if (!in_force || streq(in_force->digest, shown->policy))
        return xstrdup(sandbox->settings.profile->policy);

    if (policy_parse(text, &policy, NULL) >= 0)
        stored = map_get(&inventory->fleet->policies, policy.name);
    if (!stored) {
        raise_alarm(inventory, "sandbox", sandbox->name,
                    "it was contained, or had a policy that the backup lacks, so it has no network; give it a policy");
        return xstrdup("");
    }

    narrow_policy(inventory, stored, text);
    return xstrdup(policy.name);
}

static const Grant *find_grant(const Allowance *allowance, const char *secret) {
    for (size_t i = 0; allowance && i < allowance->n_grants; i++)
        if (streq(allowance->grants[i]->secret, secret))
            return allowance->grants[i];
    return NULL;
}

/* The secrets that both the backup and the node give the sandbox. The caller frees them. */
static char *keep_secrets(const Inventory *inventory, const Sandbox *sandbox, const SandboxSpec *shown) {
    _cleanup_strings_ Vector names = list_split(sandbox->settings.profile->secrets);
    _cleanup_vector_ Vector kept = {0};

    VECTOR_FOREACH(const char, name, &names) {
        const Grant *grant = find_grant(shown->allowance, name);
        Secret *secret = map_get(&inventory->fleet->secrets, name);

        if (!grant)
            continue;

        vector_push(&kept, name);
        if (grant->revoked && !isempty(secret->ciphertext) && secret->changed_usec < inventory->node->restored_usec) {
            secret_revoke(inventory->fleet, &inventory->caller, secret, NULL);
            raise_alarm(inventory, "secret", name,
                        "it was revoked after the backup, and stays so until it is set again");
        }
    }
    return strings_join(&kept, ",");
}

static void lower_budget(Cost *budget, const Spend *shown) {
    Cost other = cost_from_message(shown);

    COST_FOREACH(kind)
        budget->of[kind] = MIN(budget->of[kind], other.of[kind]);
}

static void keep_limits(const Inventory *inventory, Sandbox *sandbox, const SandboxSpec *shown) {
    _cleanup_free_ char *policy = keep_policy(inventory, sandbox, shown);
    _cleanup_free_ char *secrets = keep_secrets(inventory, sandbox, shown);
    Profile profile = *sandbox->settings.profile;

    profile.policy = policy;
    profile.secrets = secrets;
    if (shown->allowance) {
        lower_budget(&profile.budget, shown->allowance->budget);
        lower_budget(&profile.task_budget, shown->allowance->task_budget);
    }
    sandbox_set_profile(inventory->fleet, sandbox, &profile);
}

/* It was most likely removed. The record stays, in case it was only made too late to reach its node. */
static void stop_missing(const Inventory *inventory, Sandbox *sandbox) {
    order_stop(sandbox);
    raise_alarm(inventory, "sandbox", sandbox->name,
                "its node no longer has it, or was handing it to another, so it stays stopped; when all nodes are "
                "back, start it and see whether its disk is empty");
}

static void confirm_sandboxes(const Inventory *inventory) {
    _cleanup_(map_done) Map strays = {0};

    ARRAY_FOREACH(stray, inventory->report->strays, inventory->report->n_strays) {
        const Sandbox *sandbox = map_get(&inventory->node->sandboxes, (*stray)->id);

        map_put(&strays, (*stray)->id, *stray);
        if (!sandbox || sandbox->created_usec > inventory->node->restored_usec)
            hold_channel(inventory, DEFAULT_CHANNEL, (*stray)->kernel);
    }

    MAP_FOREACH(Sandbox, sandbox, &inventory->node->sandboxes) {
        const SandboxSpec *shown = map_get(&strays, sandbox->id);

        /* One that was adopted is as its node has it already. */
        if (!sandbox_is_unconfirmed(sandbox) || sandbox->created_usec > inventory->node->restored_usec)
            continue;

        if (!shown || shown->goal == SANDBOX_SPEC__GOAL__REMOVED) {
            stop_missing(inventory, sandbox);
            continue;
        }

        keep_kernel(inventory, sandbox, shown);
        keep_limits(inventory, sandbox, shown);
    }
}

/* A sandbox's time to live may have been extended after the backup was taken. */
#define REPRIEVE_USEC USEC_PER_DAY

/* What is from the backup is told by its date from what is done afterwards, and this host's clock may be behind. */
static usec_t date_restore(const Fleet *fleet, usec_t now) {
    usec_t last = 0;

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        last = MAX(last, sandbox->created_usec);
    MAP_FOREACH(const Secret, secret, &fleet->secrets)
        last = MAX(last, secret->changed_usec);
    MAP_FOREACH(const StoredPolicy, policy, &fleet->policies)
        last = MAX(last, policy->applied_usec);
    MAP_FOREACH(const Alarm, alarm, &fleet->alarms)
        last = MAX(last, alarm->last_usec);
    VECTOR_FOREACH(const Rollout, rollout, &fleet->rollouts)
        last = MAX(last, rollout->started_usec);
    return MAX(now, last + 1);
}

/* The backup's plans may have been overtaken, so none is carried out before a person has looked. */
void recovery_begin(Fleet *fleet, const char *backup_time, json_t *paused) {
    _cleanup_free_ char *detail = xasprintf("from a backup of %s", backup_time);
    Caller console = caller_system(ACTOR_CONSOLE);
    usec_t now = fleet_now(fleet).realtime, date = date_restore(fleet, now);

    VECTOR_FOREACH(Rollout, rollout, &fleet->rollouts)
        if (rollout->ended_usec == 0 && rollout_pause(fleet, &console, rollout, NULL) >= 0)
            json_array_append_new(paused, json_count(rollout->id));

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox_has_expired(sandbox, now + REPRIEVE_USEC)) {
            sandbox_set_lifetime(sandbox, REPRIEVE_USEC, now);
            fleet_save(fleet, RECORD_SANDBOX, sandbox);
        }

    MAP_FOREACH(Node, node, &fleet->nodes) {
        node->restored_usec = date;
        fleet_save(fleet, RECORD_NODE, node);
    }

    console.action = "restore";
    console.detail = detail;
    caller_audit(fleet, &console, "fleet");
}

void recovery_take_report(Fleet *fleet, Node *node, const Report *report, bool is_inventory, usec_t now) {
    const Inventory inventory = {
        .fleet = fleet,
        .node = node,
        .report = report,
        .caller = caller_system(ACTOR_RESTORE),
        .now = now,
    };

    if (node->restored_usec > 0 && is_inventory) {
        confirm_sandboxes(&inventory);
        node->restored_usec = 0;
        fleet_save(fleet, RECORD_NODE, node);
        MAP_FOREACH(Sandbox, sandbox, &node->sandboxes)
            fleet_save(fleet, RECORD_SANDBOX, sandbox);
        relocations_take_inventory(fleet, node);
    }

    /* A quarantined sandbox is sent its orders, which would replace the policy that has yet to be compared. */
    if (node->restored_usec > 0)
        return;

    ARRAY_FOREACH(stray, report->strays, report->n_strays) {
        Sandbox *sandbox = map_get(&node->sandboxes, (*stray)->id);

        if (sandbox && (*stray)->quarantined && sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
            keep_quarantine(&inventory, sandbox);
    }
}
