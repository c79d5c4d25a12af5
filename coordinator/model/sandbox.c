#include "coordinator/model/sandbox.h"

#include "coordinator/model/columns.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "proto/message.h"

static const char *const goal_names[] = {"stopped", "running", "removed", "paused", NULL};

const char *const sandbox_state_names[] = {"starting", "running", "swapping", "stopping", "stopped",
                                           "failed",   "removed", "frozen",   "paused",   NULL};
const char *const carry_names[] = {"none", "carried", "cold", "lost", "not-paused", NULL};

const char *const health_names[] = {"none", "starting", "healthy", "unhealthy", "not-answering", NULL};

#define PART_TYPE(part) typeof(*((Sandbox *)NULL)->part)
#define IN_PART(column, kind, part, member)                                                  \
    {                                                                                        \
        .name = (column), .type = (kind), .offset = offsetof(PART_TYPE(part), member),       \
        .part_pointer_offset = offsetof(Sandbox, part), .part_size = sizeof(PART_TYPE(part)) \
    }

static void free_unstored(void *record) {
    const Sandbox *sandbox = record;

    shared_text_release(sandbox->counted_secrets);
    if (sandbox->spend)
        message_free(sandbox->spend->offer);
}

static const Attribute sandbox_attributes[] = {
    NUMBER(Sandbox, number),
    TEXT(Sandbox, id),
    TEXT(Sandbox, name),
    NUMBER(Sandbox, created_usec),
    NUMBER(Sandbox, drill),

    TEXT_AS("profile_id", Sandbox, settings.profile_id),
    TEXT_AS("labels", Sandbox, settings.labels),
    TEXT_AS("metadata", Sandbox, settings.metadata),
    TEXT_AS("workload", Sandbox, settings.workload),
    TEXT_AS("ancestors", Sandbox, settings.ancestors),
    NUMBER_AS("expires_usec", Sandbox, settings.expires_usec),
    NUMBER_AS("held_until_usec", Sandbox, settings.held_until_usec),

    TEXT_AS("node", Sandbox, placement.node_name),

    ENUM_AS("goal", Sandbox, order.goal, goal_names),
    TEXT_AS("ordered_kernel", Sandbox, order.kernel),
    TEXT_AS("possible_kernels", Sandbox, order.possible_kernels),
    TEXT_AS("last_kernel", Sandbox, order.last_kernel),
    NUMBER_AS("move", Sandbox, order.move),
    NUMBER_AS("relocation", Sandbox, order.relocation),
    NUMBER_AS("drain_usec", Sandbox, order.drain_usec),
    FLAG_AS("needs_clearance", Sandbox, order.needs_clearance),
    FLAG_AS("is_withdrawn", Sandbox, order.is_withdrawn),
    FLAG_AS("carries", Sandbox, order.carries),
    FLAG_AS("is_parked", Sandbox, order.is_parked),

    NUMBER_AS("rollout", Sandbox, progress.rollout),
    NUMBER_AS("attempts", Sandbox, progress.attempts),
    TEXT_AS("kernel_before", Sandbox, progress.kernel_before),
    NUMBER_AS("slot_drain_usec", Sandbox, progress.slot_drain_usec),
    ENUM_AS("health_before", Sandbox, progress.health_before, health_names),
    FLAG_AS("has_slot", Sandbox, progress.has_slot),
    FLAG_AS("is_blamed", Sandbox, progress.is_blamed),

    ENUM_AS("state", Sandbox, reported.state, sandbox_state_names),
    ENUM_AS("health", Sandbox, reported.health, health_names),
    TEXT_AS("kernel", Sandbox, reported.kernel),
    TEXT_AS("past_kernels", Sandbox, reported.past_kernels),
    TEXT_AS("vmm", Sandbox, reported.vmm),
    TEXT_AS("vmm_digest", Sandbox, reported.vmm_digest),
    TEXT_AS("initramfs", Sandbox, reported.initramfs),
    TEXT_AS("move_error", Sandbox, reported.move_error),
    TEXT_AS("detail", Sandbox, reported.detail),
    ENUM_AS("carry", Sandbox, reported.carry, carry_names),
    TEXT_AS("carry_detail", Sandbox, reported.carry_detail),
    NUMBER_AS("transit", Sandbox, reported.transit),
    NUMBER_AS("ended_move", Sandbox, reported.ended_move),
    NUMBER_AS("drain_ends_usec", Sandbox, reported.drain_ends_usec),
    NUMBER_AS("report_hash", Sandbox, reported.hash),
    TEXT_AS("boot", Sandbox, reported.boot),
    TEXT_AS("announced_boot", Sandbox, reported.announced_boot),
    FLAG_AS("is_busy", Sandbox, reported.is_busy),

    IN_PART("incident", ATTRIBUTE_SMALL_NUMBER, quarantine, incident),
    IN_PART("quarantined_usec", ATTRIBUTE_NUMBER, quarantine, since_usec),
    IN_PART("resumes", ATTRIBUTE_FLAG, quarantine, resumes),

    IN_PART("spent_requests", ATTRIBUTE_NUMBER, spend, total.of[COST_REQUESTS]),
    IN_PART("spent_bytes", ATTRIBUTE_NUMBER, spend, total.of[COST_BYTES]),
    IN_PART("spent_money", ATTRIBUTE_NUMBER, spend, total.of[COST_MONEY]),
    IN_PART("spent_is_estimate", ATTRIBUTE_FLAG, spend, is_estimate),
    IN_PART("claim", ATTRIBUTE_NUMBER, spend, claim),
    IN_PART("granted_requests", ATTRIBUTE_NUMBER, spend, granted.of[COST_REQUESTS]),
    IN_PART("granted_bytes", ATTRIBUTE_NUMBER, spend, granted.of[COST_BYTES]),
    IN_PART("granted_money", ATTRIBUTE_NUMBER, spend, granted.of[COST_MONEY]),

    IN_PART("foreign_tokens", ATTRIBUTE_SMALL_NUMBER, signs, foreign_tokens),
    IN_PART("decoy_uses", ATTRIBUTE_SMALL_NUMBER, signs, decoy_uses),
    IN_PART("filter_kills", ATTRIBUTE_SMALL_NUMBER, signs, filter_kills),
    IN_PART("oom_kills", ATTRIBUTE_SMALL_NUMBER, signs, oom_kills),
    IN_PART("budgets_spent", ATTRIBUTE_SMALL_NUMBER, signs, budgets_spent),
    {0},
};

const RecordType sandbox_record = {
    .table = "sandboxes",
    .size = sizeof(Sandbox),
    .key_count = 1,
    .attributes = sandbox_attributes,
    .free_unstored = free_unstored,
};

SandboxReport__State sandbox_state(const Sandbox *sandbox) {
    SandboxReport__State at_rest = sandbox->order.goal == SANDBOX_SPEC__GOAL__PAUSED ? SANDBOX_REPORT__STATE__PAUSED
                                                                                     : SANDBOX_REPORT__STATE__STOPPED;
    bool is_up = sandbox->reported.state == SANDBOX_REPORT__STATE__RUNNING ||
                 sandbox->reported.state == SANDBOX_REPORT__STATE__SWAPPING;

    if (sandbox_in_quarantine(sandbox))
        return sandbox->reported.state == SANDBOX_REPORT__STATE__FROZEN ? sandbox->reported.state
                                                                        : SANDBOX_REPORT__STATE__STOPPING;
    if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING)
        return sandbox->reported.state == at_rest && sandbox->reported.ended_move == sandbox->order.move
                   ? sandbox->reported.state
                   : SANDBOX_REPORT__STATE__STOPPING;
    return sandbox_move_is_pending(sandbox) && !is_up ? SANDBOX_REPORT__STATE__STARTING : sandbox->reported.state;
}

bool sandbox_move_is_pending(const Sandbox *sandbox) {
    return sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING && sandbox->order.move != sandbox->reported.ended_move;
}

bool sandbox_takes_room(const Sandbox *sandbox) {
    SandboxReport__State state = sandbox_state(sandbox);

    return sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING || sandbox->order.is_parked ||
           sandbox_rests_for_transit(sandbox) ||
           (state != SANDBOX_REPORT__STATE__STOPPED && state != SANDBOX_REPORT__STATE__PAUSED);
}

bool sandbox_may_run(const Sandbox *sandbox, const char *kernel) {
    return streq(sandbox->reported.kernel, kernel) || list_contains(sandbox->order.possible_kernels, kernel);
}

usec_t sandbox_next_expiry(const Sandbox *sandbox) {
    const SandboxSettings *settings = &sandbox->settings;
    bool expires = settings->expires_usec > 0 && sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED;

    return MIN(expires ? settings->expires_usec : UINT64_MAX,
               settings->held_until_usec > 0 ? settings->held_until_usec : UINT64_MAX);
}

bool sandbox_has_expired(const Sandbox *sandbox, usec_t now) {
    return sandbox->settings.expires_usec > 0 && sandbox->settings.expires_usec <= now;
}

bool sandbox_has_words(const Sandbox *sandbox, const Vector *words) {
    VECTOR_FOREACH(const char, word, words)
        if (!strcasestr(sandbox->name, word) && !id_starts_with(sandbox->id, word))
            return false;
    return true;
}

bool sandbox_is_unconfirmed(const Sandbox *sandbox) {
    return sandbox->placement.node->restored_usec > 0 && !sandbox_in_quarantine(sandbox) &&
           sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED;
}

bool sandbox_has_newest_vmm(const Sandbox *sandbox, const Node *node) {
    return streq(sandbox->reported.vmm_digest, node->vmm_digest) && streq(sandbox->reported.initramfs, node->initramfs);
}
