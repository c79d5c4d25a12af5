#include "coordinator/fleet/record.h"

const char *const role_names[] = {"viewer", "runner", "operator", "admin", "join", NULL};
const char *const accelerator_names[] = {"undecided", "kvm", "emulation", "unusable", NULL};
static const char *const goal_names[] = {"stopped", "running", "removed", NULL};
const char *const sandbox_state_names[] = {"starting", "running", "swapping", "stopping", "stopped",
                                           "failed",   "removed", "frozen",   NULL};
const char *const health_names[] = {"none", "starting", "healthy", "unhealthy", "not-answering", NULL};
const char *const rollout_state_names[] = {"staging", "moving",     "rolling-back", "done", "halted",
                                           "aborted", "superseded", "rolled-back",  NULL};
const char *const alarm_kind_names[] = {"foreign-token",    "decoy-used",  "vmm-killed",  "denial-burst",
                                        "rollout-halted",   "rolled-back", "left-behind", "deadline-missed",
                                        "unknown-kernel",   "name-clash",  "stale-key",   "backup-outdated",
                                        "autopilot-failed", "end-of-life", NULL};
const char *const event_kind_names[] = {"drain-started", "drain-cancelled", "rebooted", "rollout-started",
                                        "rollout-ended", "kernel-revoked",  "alarm",    NULL};
const char *const service_names[] = {"in-service", "cordoned", "drained", "quarantined", "retired", NULL};
const char *const credential_kind_names[] = {"at-rest-key", "certificate", "link-key", "api-tokens", "node-keys",
                                             "broker-ca",   "task-tokens", "secrets",  NULL};

const unsigned milestone_percents[MILESTONE_COUNT] = {50, 95, 100};

/* A member's C type decides how it is stored. clang-format cannot lay out _Generic. */
/* clang-format off */
#define TEXT_TYPE(member) _Generic(&(member), \
    char **: ATTRIBUTE_TEXT,                  \
    const char **: ATTRIBUTE_SHARED_TEXT,     \
    char (*)[sizeof(Id)]: ATTRIBUTE_ID)
#define NUMBER_TYPE(member) _Generic(&(member), \
    uint64_t *: ATTRIBUTE_NUMBER,               \
    uint32_t *: ATTRIBUTE_SMALL_NUMBER)
/* clang-format on */

#define TEXT(type, member) \
    { #member, TEXT_TYPE(((type *)NULL)->member), offsetof(type, member) }
#define NUMBER(type, member) \
    { #member, NUMBER_TYPE(((type *)NULL)->member), offsetof(type, member) }
#define FLAG(type, member) \
    { #member, ATTRIBUTE_FLAG, offsetof(type, member) }
#define ENUM(type, member, names) \
    { #member, ATTRIBUTE_ENUM, offsetof(type, member), names }

#define ITEM(type, member, name) \
    { name, ATTRIBUTE_NUMBER, offsetof(type, member) }
#define COST(type, member)                                                                                          \
    ITEM(type, member.of[COST_REQUESTS], #member "_requests"), ITEM(type, member.of[COST_BYTES], #member "_bytes"), \
        ITEM(type, member.of[COST_MONEY], #member "_money")

#define MILESTONES(type)                                                                            \
    ITEM(type, reached_usec[0], "reached_50_usec"), ITEM(type, reached_usec[1], "reached_95_usec"), \
        ITEM(type, reached_usec[2], "reached_100_usec")

#define ROUNDS(type)                                                                        \
    ITEM(type, rounds.keys, "keys_round"), ITEM(type, rounds.authority, "authority_round"), \
        ITEM(type, rounds.tokens, "tokens_round"), ITEM(type, rounds.coordinator, "coordinator_round")

static const Attribute identity[] = {
    TEXT(Identity, fleet),           NUMBER(Identity, epoch),    ROUNDS(Identity),
    NUMBER(Identity, audit_count),   TEXT(Identity, audit_hash), NUMBER(Identity, audit_base),
    TEXT(Identity, audit_base_hash), TEXT(Identity, key_hash),   {0},
};

static const Attribute keys[] = {
    NUMBER(StoredKeys, id),       TEXT(StoredKeys, certificate), TEXT(StoredKeys, tls_key),
    TEXT(StoredKeys, succession), TEXT(StoredKeys, link_key),    {0},
};

static const Attribute incident[] = {
    NUMBER(Incident, id),          TEXT(Incident, title),
    TEXT(Incident, author),        TEXT(Incident, resolution),
    TEXT(Incident, rule),          NUMBER(Incident, opened_usec),
    NUMBER(Incident, closed_usec), TEXT(Incident, nodes),
    TEXT(Incident, secrets),       TEXT(Incident, drill_name),
    TEXT(Incident, drill_node),    TEXT(Incident, drill_result),
    FLAG(Incident, is_cleared),    {0},
};

static const Attribute rotation[] = {
    NUMBER(Rotation, id),           NUMBER(Rotation, incident),    NUMBER(Rotation, round),
    TEXT(Rotation, node),           FLAG(Rotation, revokes_first), TEXT(Rotation, author),
    NUMBER(Rotation, started_usec), NUMBER(Rotation, ended_usec),  {0},
};

static const Attribute rotation_part[] = {
    NUMBER(RotationPart, rotation),
    NUMBER(RotationPart, number),
    ENUM(RotationPart, kind, credential_kind_names),
    NUMBER(RotationPart, done_usec),
    TEXT(RotationPart, problem),
    TEXT(RotationPart, secret),
    NUMBER(RotationPart, version),
    TEXT(RotationPart, key_id),
    FLAG(RotationPart, is_minting),
    FLAG(RotationPart, is_revoked_upstream),
    {0},
};

static const Attribute audit_entry[] = {
    NUMBER(AuditEntry, id),       NUMBER(AuditEntry, time_usec),
    TEXT(AuditEntry, actor),      TEXT(AuditEntry, action),
    TEXT(AuditEntry, subject),    TEXT(AuditEntry, detail),
    NUMBER(AuditEntry, incident), FLAG(AuditEntry, is_drill),
    TEXT(AuditEntry, hash),       {0},
};

static const Attribute custody[] = {TEXT(Custody, id), TEXT(Custody, node), TEXT(Custody, secret), {0}};

static const Attribute token[] = {
    TEXT(Token, id),          TEXT(Token, name),           ENUM(Token, role, role_names),
    TEXT(Token, hash),        NUMBER(Token, created_usec), NUMBER(Token, expires_usec),
    NUMBER(Token, uses_left), NUMBER(Token, round),        {0},
};

static const Attribute node[] = {
    TEXT(Node, name),
    TEXT(Node, link_key),
    TEXT(Node, token_hash),
    NUMBER(Node, joined_usec),
    NUMBER(Node, cpus),
    NUMBER(Node, memory_mib),
    ENUM(Node, accelerator, accelerator_names),
    TEXT(Node, version),
    TEXT(Node, host_kernel),
    TEXT(Node, host_kernel_version),
    TEXT(Node, vmm),
    TEXT(Node, vmm_digest),
    TEXT(Node, initramfs),
    ENUM(Node, service, service_names),
    NUMBER(Node, restored_usec),
    TEXT(Node, join_token),
    NUMBER(Node, quarantined_usec),
    ROUNDS(Node),
    {0},
};

static const Attribute kernel[] = {
    TEXT(Kernel, digest),       TEXT(Kernel, version),          TEXT(Kernel, release),
    TEXT(Kernel, signer),       TEXT(Kernel, source_version),   NUMBER(Kernel, source_released_usec),
    NUMBER(Kernel, built_usec), NUMBER(Kernel, published_usec), NUMBER(Kernel, overdue),
    TEXT(Kernel, containment),  TEXT(Kernel, contained_for),    {0},
};

static const Attribute revocation[] = {
    TEXT(Revocation, kernel), TEXT(Revocation, signature),      TEXT(Revocation, reason),
    TEXT(Revocation, author), NUMBER(Revocation, revoked_usec), {0},
};

static const Attribute containment[] = {
    TEXT(Containment, cve),
    TEXT(Containment, policy),
    TEXT(Containment, author),
    NUMBER(Containment, ordered_usec),
    {0},
};

static const Attribute image[] = {
    TEXT(Image, name), TEXT(Image, digest), NUMBER(Image, size), NUMBER(Image, imported_usec), {0}};

static const Attribute channel[] = {TEXT(Channel, name), TEXT(Channel, kernel), TEXT(Channel, newer_kernel), {0}};

static const Attribute profile[] = {
    TEXT(Profile, id),
    TEXT(Profile, owner),
    TEXT(Profile, channel),
    TEXT(Profile, image),
    TEXT(Profile, image_digest),
    TEXT(Profile, policy),
    TEXT(Profile, secrets),
    NUMBER(Profile, cpus),
    NUMBER(Profile, memory_mib),
    NUMBER(Profile, disk_mib),
    COST(Profile, budget),
    COST(Profile, task_budget),
    {0},
};

static const Attribute sandbox[] = {
    NUMBER(Sandbox, number),
    TEXT(Sandbox, id),
    TEXT(Sandbox, name),
    TEXT(Sandbox, node),
    TEXT(Sandbox, profile_id),
    TEXT(Sandbox, labels),
    TEXT(Sandbox, workload),
    NUMBER(Sandbox, created_usec),
    NUMBER(Sandbox, expires_usec),
    ENUM(Sandbox, goal, goal_names),
    TEXT(Sandbox, ordered_kernel),
    NUMBER(Sandbox, move),
    NUMBER(Sandbox, drain_usec),
    NUMBER(Sandbox, rollout),
    ENUM(Sandbox, state, sandbox_state_names),
    NUMBER(Sandbox, ended_move),
    TEXT(Sandbox, move_error),
    TEXT(Sandbox, detail),
    TEXT(Sandbox, boot),
    TEXT(Sandbox, kernel),
    TEXT(Sandbox, vmm),
    TEXT(Sandbox, initramfs),
    ENUM(Sandbox, health, health_names),
    COST(Sandbox, spent),
    FLAG(Sandbox, spent_is_estimate),
    NUMBER(Sandbox, foreign_tokens),
    FLAG(Sandbox, needs_clearance),
    FLAG(Sandbox, is_withdrawn),
    FLAG(Sandbox, is_parked),
    NUMBER(Sandbox, held_until_usec),
    TEXT(Sandbox, possible_kernels),
    NUMBER(Sandbox, attempts),
    ENUM(Sandbox, health_before, health_names),
    FLAG(Sandbox, has_slot),
    FLAG(Sandbox, is_blamed),
    TEXT(Sandbox, vmm_digest),
    NUMBER(Sandbox, drain_ends_usec),
    TEXT(Sandbox, announced_boot),
    TEXT(Sandbox, last_kernel),
    TEXT(Sandbox, kernel_before),
    NUMBER(Sandbox, slot_drain_usec),
    NUMBER(Sandbox, incident),
    NUMBER(Sandbox, quarantined_usec),
    FLAG(Sandbox, resumes),
    NUMBER(Sandbox, drill),
    NUMBER(Sandbox, decoy_uses),
    NUMBER(Sandbox, filter_kills),
    FLAG(Sandbox, is_busy),
    NUMBER(Sandbox, report_hash),
    {0},
};

static const Attribute policy[] = {
    TEXT(StoredPolicy, name),   TEXT(StoredPolicy, text),           TEXT(StoredPolicy, digest),
    TEXT(StoredPolicy, author), NUMBER(StoredPolicy, applied_usec), {0},
};

static const Attribute secret[] = {
    TEXT(Secret, name),
    TEXT(Secret, id),
    NUMBER(Secret, version),
    TEXT(Secret, terms),
    TEXT(Secret, ciphertext),
    TEXT(Secret, key_id),
    TEXT(Secret, old_key_id),
    TEXT(Secret, attachers),
    TEXT(Secret, author),
    NUMBER(Secret, changed_usec),
    MILESTONES(Secret),
    TEXT(Secret, unrevoked_versions),
    {0},
};

static const Attribute holding[] = {
    TEXT(Holding, secret_name), TEXT(Holding, node_name), NUMBER(Holding, since_usec), {0}};

static const Attribute raised_alarm[] = {
    TEXT(Alarm, id),
    ENUM(Alarm, kind, alarm_kind_names),
    TEXT(Alarm, subject),
    TEXT(Alarm, sandbox),
    TEXT(Alarm, node),
    TEXT(Alarm, detail),
    NUMBER(Alarm, count),
    NUMBER(Alarm, first_usec),
    NUMBER(Alarm, last_usec),
    FLAG(Alarm, is_drill),
    {0},
};

static const Attribute traffic[] = {
    TEXT(TrafficEntry, id),
    TEXT(TrafficEntry, sandbox),
    TEXT(TrafficEntry, owner),
    TEXT(TrafficEntry, policy),
    TEXT(TrafficEntry, host),
    NUMBER(TrafficEntry, port),
    ENUM(TrafficEntry, outcome, outcome_names),
    TEXT(TrafficEntry, rule),
    NUMBER(TrafficEntry, count),
    NUMBER(TrafficEntry, bytes_sent),
    NUMBER(TrafficEntry, bytes_received),
    NUMBER(TrafficEntry, first_usec),
    NUMBER(TrafficEntry, last_usec),
    {0},
};

static const Attribute event[] = {
    NUMBER(Event, id),  NUMBER(Event, time_usec), ENUM(Event, kind, event_kind_names), TEXT(Event, subject),
    TEXT(Event, owner), TEXT(Event, detail),      NUMBER(Event, deadline_usec),        {0},
};

static const Attribute bookmark[] = {TEXT(Bookmark, webhook), NUMBER(Bookmark, event), NUMBER(Bookmark, dropped), {0}};

static const Attribute rollout[] = {
    NUMBER(Rollout, id),
    TEXT(Rollout, channel),
    TEXT(Rollout, from_kernel),
    TEXT(Rollout, to_kernel),
    TEXT(Rollout, author),
    FLAG(Rollout, is_for_vmm),
    FLAG(Rollout, keeps_kernels),
    FLAG(Rollout, may_reopen),
    TEXT(Rollout, owner_failures),
    TEXT(Rollout, worst_owner),
    NUMBER(Rollout, worst_owner_failures),
    TEXT(Rollout, waves),
    TEXT(Rollout, max_unavailable),
    TEXT(Rollout, max_failures),
    TEXT(Rollout, windows),
    NUMBER(Rollout, max_per_node),
    NUMBER(Rollout, max_per_group),
    TEXT(Rollout, group_label),
    NUMBER(Rollout, soak_usec),
    NUMBER(Rollout, drain_usec),
    NUMBER(Rollout, health_timeout_usec),
    FLAG(Rollout, is_emergency),
    FLAG(Rollout, rolls_back),
    ENUM(Rollout, state, rollout_state_names),
    FLAG(Rollout, is_paused),
    FLAG(Rollout, condemns_kernel),
    NUMBER(Rollout, wave),
    NUMBER(Rollout, soak_until_usec),
    NUMBER(Rollout, moved),
    NUMBER(Rollout, total),
    NUMBER(Rollout, tried),
    NUMBER(Rollout, failures),
    NUMBER(Rollout, left_behind),
    TEXT(Rollout, detail),
    TEXT(Rollout, last_failure),
    TEXT(Rollout, cause),
    TEXT(Rollout, blamed_owners),
    FLAG(Rollout, has_soaked),
    NUMBER(Rollout, move_usec),
    NUMBER(Rollout, started_usec),
    NUMBER(Rollout, ended_usec),
    MILESTONES(Rollout),
    {0},
};

static const Attribute feed[] = {
    TEXT(FeedSource, name),
    ENUM(FeedSource, kind, feed_kind_names),
    TEXT(FeedSource, url),
    TEXT(FeedSource, revision),
    NUMBER(FeedSource, records),
    NUMBER(FeedSource, kept),
    TEXT(FeedSource, defects),
    TEXT(FeedSource, etag),
    TEXT(FeedSource, last_modified),
    NUMBER(FeedSource, as_of_usec),
    NUMBER(FeedSource, synced_usec),
    TEXT(FeedSource, error),
    {0},
};

static const Attribute tracked[] = {
    TEXT(TrackedCve, id), TEXT(TrackedCve, advisory), TEXT(TrackedCve, author), NUMBER(TrackedCve, added_usec), {0},
};

static const Attribute decision[] = {
    TEXT(Decision, id),
    TEXT(Decision, cve),
    ENUM(Decision, basis, verdict_names),
    ENUM(Decision, verdict, verdict_names),
    ENUM(Decision, priority, priority_names),
    TEXT(Decision, reason),
    TEXT(Decision, author),
    TEXT(Decision, token),
    NUMBER(Decision, time_usec),
    {0},
};

static const Attribute cohort[] = {
    NUMBER(Cohort, id),       TEXT(Cohort, channel),       TEXT(Cohort, labels),
    TEXT(Cohort, kernel),     TEXT(Cohort, vmm),           TEXT(Cohort, initramfs),
    TEXT(Cohort, vmm_digest), TEXT(Cohort, other_kernels), {0},
};

static const Attribute sample[] = {NUMBER(Sample, time_usec), NUMBER(Sample, cohort), NUMBER(Sample, count), {0}};

const RecordType record_types[RECORD_KIND_COUNT] = {
    [RECORD_IDENTITY] = {"fleet", sizeof(Identity), 1, identity},
    [RECORD_KEYS] = {"keys", sizeof(StoredKeys), 1, keys},
    [RECORD_INCIDENT] = {"incidents", sizeof(Incident), 1, incident},
    [RECORD_ROTATION] = {"rotations", sizeof(Rotation), 1, rotation},
    [RECORD_ROTATION_PART] = {"rotation_parts", sizeof(RotationPart), 2, rotation_part},
    [RECORD_AUDIT] = {"audit", sizeof(AuditEntry), 1, audit_entry},
    [RECORD_CUSTODY] = {"custody", sizeof(Custody), 1, custody},
    [RECORD_TOKEN] = {"tokens", sizeof(Token), 1, token},
    [RECORD_NODE] = {"nodes", sizeof(Node), 1, node},
    [RECORD_KERNEL] = {"kernels", sizeof(Kernel), 1, kernel},
    [RECORD_REVOCATION] = {"revocations", sizeof(Revocation), 1, revocation},
    [RECORD_IMAGE] = {"images", sizeof(Image), 1, image},
    [RECORD_CHANNEL] = {"channels", sizeof(Channel), 1, channel},
    [RECORD_PROFILE] = {"profiles", sizeof(Profile), 1, profile},
    [RECORD_SANDBOX] = {"sandboxes", sizeof(Sandbox), 1, sandbox},
    [RECORD_POLICY] = {"policies", sizeof(StoredPolicy), 1, policy},
    [RECORD_SECRET] = {"secrets", sizeof(Secret), 1, secret},
    [RECORD_HOLDING] = {"holdings", sizeof(Holding), 2, holding},
    [RECORD_ALARM] = {"alarms", sizeof(Alarm), 1, raised_alarm},
    [RECORD_TRAFFIC] = {"traffic", sizeof(TrafficEntry), 1, traffic},
    [RECORD_EVENT] = {"events", sizeof(Event), 1, event},
    [RECORD_BOOKMARK] = {"bookmarks", sizeof(Bookmark), 1, bookmark},
    [RECORD_ROLLOUT] = {"rollouts", sizeof(Rollout), 1, rollout},
    [RECORD_FEED] = {"feeds", sizeof(FeedSource), 1, feed},
    [RECORD_TRACKED] = {"tracked_cves", sizeof(TrackedCve), 1, tracked},
    [RECORD_DECISION] = {"decisions", sizeof(Decision), 1, decision},
    [RECORD_CONTAINMENT] = {"containments", sizeof(Containment), 1, containment},
    [RECORD_COHORT] = {"cohorts", sizeof(Cohort), 1, cohort},
    [RECORD_SAMPLE] = {"samples", sizeof(Sample), 2, sample},
};
