/* What the coordinator knows. Each record's first group of fields is stored; the rest is rebuilt at start.
 * Strings are "" rather than NULL. A `char *` is on the heap, and a `const char *` is as in shared-text.h. */
#pragma once

#include "coordinator/fleet/incident-model.h"
#include "kernel-builds/triage/decision.h"
#include "kernel-builds/triage/feed.h"
#include "lib/base/clock.h"
#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/base/shared-text.h"
#include "lib/policy/policy.h"
#include "lib/secret/cost.h"
#include "lib/secret/seal.h"
#include "lib/secret/secret.h"
#include "proto/link.pb-c.h"

#define DEFAULT_CHANNEL "stable"
#define DEFAULT_IMAGE "default"

/* The shares at which a fix, a rollout and a rotation are timed. */
#define MILESTONE_COUNT 3
extern const unsigned milestone_percents[MILESTONE_COUNT];

typedef enum RecordKind {
    RECORD_IDENTITY,
    RECORD_KEYS,
    RECORD_TOKEN,
    RECORD_INCIDENT,
    RECORD_ROTATION,
    RECORD_ROTATION_PART,
    RECORD_NODE,
    RECORD_KERNEL,
    RECORD_REVOCATION,
    RECORD_IMAGE,
    RECORD_CHANNEL,
    RECORD_POLICY,
    RECORD_SECRET,
    RECORD_HOLDING,
    RECORD_CUSTODY,
    RECORD_PROFILE,
    RECORD_SANDBOX,
    RECORD_TRAFFIC,
    RECORD_ALARM,
    RECORD_EVENT,
    RECORD_BOOKMARK,
    RECORD_ROLLOUT,
    RECORD_FEED,
    RECORD_TRACKED,
    RECORD_DECISION,
    RECORD_CONTAINMENT,
    RECORD_COHORT,
    RECORD_SAMPLE,
    RECORD_AUDIT, /* never loaded */
    RECORD_KIND_COUNT,
} RecordKind;

/* As Rounds in link.proto. */
typedef struct NodeRounds {
    uint64_t keys, authority, tokens, coordinator;
} NodeRounds;

typedef struct Identity {
    char *fleet;
    uint64_t epoch;    /* grows each time a coordinator takes the lead */
    NodeRounds rounds; /* that are wanted */
    uint64_t audit_count;
    char *audit_hash;
    uint64_t audit_base; /* the last entry that has been pruned */
    char *audit_base_hash;
    char *key_hash; /* of the at-rest key; "" takes any */
} Identity;

typedef struct StoredKeys {
    uint64_t id;                 /* there is one */
    char *certificate, *tls_key; /* PEM */
    char *succession;            /* a JSON list */
    char *link_key;              /* secret, in base64 */
} StoredKeys;

typedef enum Role {
    ROLE_VIEWER,
    ROLE_RUNNER,
    ROLE_OPERATOR,
    ROLE_ADMIN,
    ROLE_JOIN,
    ROLE_NODE
} Role;

typedef struct Token {
    char *id;
    char *name;
    Role role;
    char *hash;
    usec_t created_usec;
    usec_t expires_usec; /* 0 for never */
    uint64_t uses_left;  /* of a join token */
    uint64_t round;      /* of the last rotation that it has been through, or that its maker had */
} Token;

typedef enum Service {
    NODE_IN_SERVICE,
    NODE_CORDONED,
    NODE_DRAINED,
    NODE_QUARANTINED,
    NODE_RETIRED,
} Service;

typedef struct Node {
    char *name;
    char *link_key; /* public, in base64 */
    char *token_hash;
    usec_t joined_usec;
    uint64_t cpus, memory_mib;
    NodeReport__Accelerator accelerator;
    char *version;
    char *host_kernel, *host_kernel_version;
    char *vmm, *vmm_digest, *initramfs; /* what a VM that boots now is made from */
    char *join_token;                   /* its id */
    usec_t quarantined_usec;            /* only a later join token lets it back */
    NodeRounds rounds;                  /* that it has carried out */
    usec_t restored_usec;               /* when a backup was restored; 0 once the node has said what it has */
    Service service;

    /* Each plan of a rollout reads these four of every node, and its service, so they lie together. */
    usec_t heard_usec;     /* monotonic */
    usec_t heartbeat_usec; /* the interval that it was told */
    uint64_t revision;     /* grows with each change to it or to its sandboxes */
    Vector slots;          /* the sandboxes that hold one */

    Map sandboxes;                         /* by id */
    uint64_t specs_digest, reports_digest; /* of them all; see link.h */
    Map holdings;                          /* by secret */
    uint64_t delivery;                     /* of the keys that it was last sent */
    Sealer sealer;
    uint64_t cpus_used, memory_mib_used;
    NodeReport *report; /* NULL until it has reported since the coordinator started */
    uint64_t report_hash;
    usec_t clock_usec; /* its own monotonic clock, in its last message */
    int64_t clock_skew_usec;
    usec_t clash_usec;       /* when a second agent last used its key */
    uint64_t adoptions;      /* since the coordinator started, so that it cannot fill the audit log */
    uint64_t cohorts;        /* that it has caused since then, so that it cannot fill the history */
    bool has_unknown_kernel; /* since the last was published */
    bool has_caught_up;      /* since it connected, a heartbeat has shown it in step */
    struct Session *session;
} Node;

/* Whether its keys work. */
static inline bool node_is_enrolled(const Node *node) {
    return node->service < NODE_QUARANTINED;
}

typedef struct Kernel {
    char *digest;
    char *version, *release;
    char *signer;
    char *source_version;
    usec_t source_released_usec, built_usec, published_usec;

    uint64_t overdue;    /* how many CVEs are past their deadline on it; 0 while nothing runs it */
    char *containment;   /* the policies that narrow its sandboxes' own, with commas between */
    char *contained_for; /* a CVE that calls for that */
} Kernel;

typedef struct Revocation {
    char *kernel;
    char *signature;
    char *reason, *author;
    usec_t revoked_usec;
} Revocation;

/* An operator's order to contain whatever is exposed to a CVE. */
typedef struct Containment {
    char *cve;
    char *policy;
    char *author;
    usec_t ordered_usec;
} Containment;

typedef struct Image {
    char *name;
    char *digest;
    uint64_t size;
    usec_t imported_usec;
} Image;

typedef struct Channel {
    char *name;
    char *kernel;
    char *newer_kernel; /* that nodes showed on it after a restore, until a rollout settles that; or "" */

    struct Rollout *rollout; /* the one under way, or NULL */
} Channel;

/* See profiles.h. Its stored fields never change. */
typedef struct Profile {
    const char *id;    /* follows from the rest */
    const char *owner; /* a token's id */
    const char *channel, *image, *image_digest;
    const char *policy;  /* "" for no access */
    const char *secrets; /* their names, in order, with commas between */
    uint64_t cpus, memory_mib, disk_mib;
    Cost budget, task_budget;

    uint64_t sandboxes;
    Digest policy_digest;
    Allowance *allowance; /* NULL if it has no secrets */
    bool has_changed;     /* in those two, when they were last derived */
} Profile;

/* There may be a million, so each byte here is a megabyte. Within a group, the fields go by size. */
typedef struct Sandbox {
    uint64_t number; /* its row: those of an age lie together, and rollouts move them together */
    char *name;
    const char *node, *profile_id;
    const char *labels; /* a JSON object, with its keys in order */
    const char *workload;
    usec_t created_usec;
    usec_t expires_usec; /* 0 for never */
    usec_t quarantined_usec;
    uint32_t incident; /* under which it is in quarantine, or 0 */
    uint32_t drill;    /* the incident whose own it is, or 0 */
    char id[ID_LENGTH + 1];
    bool resumes; /* on its release */

    /* What should be. */
    bool needs_clearance, is_withdrawn; /* of the move; see link.proto */
    bool is_parked;                     /* stopped by its node's drain */
    SandboxSpec__Goal goal;
    const char *ordered_kernel;
    const char *possible_kernels; /* all that it may be on until its node says that it is at rest */
    uint64_t move;
    usec_t drain_usec;
    usec_t held_until_usec; /* 0 unless it is held */

    /* Its part in the last rollout that moved it. */
    const char *kernel_before;
    usec_t slot_drain_usec; /* the longest drain that its node may have been told of */
    uint32_t rollout, attempts;
    Health health_before;
    bool has_slot, is_blamed;

    /* What its node last said. */
    bool is_busy, spent_is_estimate;
    char boot[ID_LENGTH + 1], announced_boot[ID_LENGTH + 1];
    SandboxReport__State state;
    Health health;
    uint32_t foreign_tokens, decoy_uses, filter_kills;
    const char *move_error, *detail, *kernel, *vmm, *vmm_digest, *initramfs;
    const char *last_kernel; /* which outlasts a stop; see kernel-choice.h */
    uint64_t ended_move;
    usec_t drain_ends_usec; /* on its node's clock */
    Cost spent;
    uint64_t report_hash;

    Node *home; /* the one that `node` names */
    const Profile *profile;
    const struct StoredPolicy *narrowed_policy; /* NULL unless it is contained */
    struct Cohort *cohort;
    const char *counted_secrets;  /* in its node's holdings; NULL for none */
    const char *collector;        /* the last token that read its disk, or NULL */
    usec_t slot_usec, probe_usec; /* monotonic: since when it has moved, and awaited its probe */
    uint64_t spec_hash;
    usec_t denials_usec;
    uint32_t denials;                         /* since then */
    uint32_t traffic_count;                   /* at least its number of entries */
    uint32_t noted_incident;                  /* the last whose timeline names it */
    bool counts_as_running, counts_as_failed; /* in the fleet's totals */
} Sandbox;

typedef struct StoredPolicy {
    char *name;
    char *text, *digest; /* of its normal form */
    char *author;
    usec_t applied_usec;
} StoredPolicy;

typedef struct Secret {
    char *name;
    char *id;                  /* of this edition of its value and terms */
    uint64_t version;          /* of its value */
    char *terms;               /* in their normal form */
    char *ciphertext;          /* "" once it is revoked */
    char *key_id, *old_key_id; /* what its provider calls this version, and the one before */
    char *unrevoked_versions;  /* replaced, and not known to be revoked at the provider; with commas between */
    char *attachers;           /* tokens' ids, with commas between; "" for any operator */
    char *author;
    usec_t changed_usec;
    usec_t reached_usec[MILESTONE_COUNT]; /* when each share of the nodes had this edition */

    Terms parsed;
    bool is_unreadable;
    Map holdings; /* by node */
    uint64_t confirmed;
} Secret;

/* A node that needs a secret, or may still hold it. It lasts until the node has said that the key is gone. */
typedef struct Holding {
    char *secret_name, *node_name;
    usec_t since_usec;

    Secret *secret;
    Node *node;
    uint64_t sandboxes; /* that need it now */
    bool is_confirmed;
} Holding;

/* A node that has ever been sent a secret. It outlasts the secret. */
typedef struct Custody {
    char *id;
    char *node, *secret;
} Custody;

#define CUSTODY_ID "%s %s"

typedef enum AlarmKind {
    ALARM_FOREIGN_TOKEN,
    ALARM_DECOY_USED,
    ALARM_VMM_KILLED,
    ALARM_DENIAL_BURST,
    SANDBOX_ALARM_COUNT,

    ALARM_ROLLOUT_HALTED = SANDBOX_ALARM_COUNT,
    ALARM_ROLLED_BACK,
    ALARM_LEFT_BEHIND,
    ALARM_DEADLINE_MISSED,
    ALARM_UNKNOWN_KERNEL,
    ALARM_NAME_CLASH,
    ALARM_STALE_KEY,
    ALARM_BACKUP_OUTDATED,

    /* An operator's token may raise these. */
    ALARM_AUTOPILOT_FAILED,
    ALARM_END_OF_LIFE,
} AlarmKind;

typedef struct Alarm {
    char *id;
    AlarmKind kind;
    char *subject;
    char *sandbox, *node; /* "" unless it is about one */
    char *detail;
    uint64_t count;
    usec_t first_usec, last_usec;
    bool is_drill;

    usec_t announced_usec;
} Alarm;

typedef enum EventKind {
    EVENT_DRAIN_STARTED,
    EVENT_DRAIN_CANCELLED,
    EVENT_REBOOTED,
    EVENT_ROLLOUT_STARTED,
    EVENT_ROLLOUT_ENDED,
    EVENT_KERNEL_REVOKED,
    EVENT_ALARM,
} EventKind;

typedef struct Event {
    uint64_t id; /* 1, 2, 3, ... */
    usec_t time_usec;
    EventKind kind;
    char *subject;
    char *owner; /* of the sandbox that is its subject, or "" */
    char *detail;
    usec_t deadline_usec; /* of a drain */
} Event;

/* How far through the events a webhook has got. */
typedef struct Bookmark {
    char *webhook;
    uint64_t event;
    uint64_t dropped; /* events that its receiver would not take, or that aged out first */
} Bookmark;

/* All the times that a gateway made one decision for one sandbox. It outlasts the sandbox. */
typedef struct TrafficEntry {
    char *id; /* starts with the sandbox's */
    char *sandbox, *owner, *policy;
    char *host;
    uint64_t port;
    Outcome outcome;
    char *rule;
    uint64_t count, bytes_sent, bytes_received;
    usec_t first_usec, last_usec;
} TrafficEntry;

typedef enum RolloutState {
    ROLLOUT_STAGING,
    ROLLOUT_MOVING,
    ROLLOUT_ROLLING_BACK,
    ROLLOUT_DONE,
    ROLLOUT_HALTED,
    ROLLOUT_ABORTED,
    ROLLOUT_SUPERSEDED,
    ROLLOUT_ROLLED_BACK,
} RolloutState;

static inline bool rollout_state_is_final(RolloutState state) {
    return state > ROLLOUT_ROLLING_BACK;
}

typedef struct Rollout {
    uint64_t id;
    char *channel, *from_kernel, *to_kernel;
    char *author;
    bool is_for_vmm;    /* it also moves those whose VMM or refit-init is not their node's newest */
    bool keeps_kernels; /* and only those, each onto the kernel that it has */

    /* Its terms. See shares.h and windows.h for the texts. */
    char *waves, *max_unavailable, *max_failures, *windows;
    uint64_t max_per_node, max_per_group;
    char *group_label;
    usec_t soak_usec, drain_usec, health_timeout_usec;
    bool is_emergency, rolls_back;
    bool may_reopen; /* it also moves those that are on a newer kernel */

    RolloutState state;
    bool is_paused, condemns_kernel;
    bool has_soaked; /* in every wave, so that nothing counts against it any more */
    uint64_t wave;
    usec_t soak_until_usec; /* 0 unless it is soaking */
    uint64_t moved, total, tried, failures, left_behind;
    char *detail; /* what it waits for, or why it ended */
    char *last_failure;
    char *blamed_owners;  /* of sandboxes that it did not move itself, with commas between */
    char *cause;          /* of its rollback */
    char *owner_failures; /* a JSON object: how many of the failures are each owner's */
    char *worst_owner;    /* the one with the most, or "" */
    uint64_t worst_owner_failures;
    usec_t move_usec; /* a running mean */
    usec_t started_usec, ended_usec, reached_usec[MILESTONE_COUNT];

    usec_t began_usec, soak_ends_usec; /* monotonic */
    Vector surveys;                    /* what survey.c remembers of each node, */
    Map groups;                        /* and of each value of the label. Each item is one allocation. */
} Rollout;

static inline const char *rollout_target(const Rollout *rollout) {
    return rollout->state == ROLLOUT_ROLLING_BACK ? rollout->from_kernel : rollout->to_kernel;
}

typedef struct FeedSource {
    char *name;
    FeedKind kind;
    char *url;      /* "" for one that was uploaded */
    char *revision; /* names its file */
    uint64_t records;
    uint64_t kept; /* of those, how many have vanished from the source */
    char *defects; /* a JSON list */
    char *etag, *last_modified;
    usec_t as_of_usec, synced_usec;
    char *error; /* why the last sync failed */

    unsigned failures;
    usec_t retry_usec; /* monotonic */
} FeedSource;

/* A CVE that was added by hand. */
typedef struct TrackedCve {
    char *id;
    char *advisory; /* as advisory_save() gives it */
    char *author;
    usec_t added_usec;
} TrackedCve;

/* The sandboxes that have all of these in common. Immutable once made, but for its counts. */
typedef struct Cohort {
    uint64_t id; /* 0, 1, 2, ... */
    char *channel, *labels;
    char *kernel, *vmm, *vmm_digest, *initramfs;
    char *other_kernels; /* that they may be on instead, with commas between */

    char *key;
    Vector shares; /* that it is part of; see census.c */
    uint64_t count, recorded_count;
    bool changed;
} Cohort;

/* From this time on, the cohort had this many sandboxes. Each question about the past reads them all. */
typedef struct Sample {
    usec_t time_usec;
    uint32_t cohort, count;
} Sample;

/* The names of the enums, in the API and in the store. Each ends with NULL. */
extern const char *const role_names[], *const accelerator_names[];
extern const char *const sandbox_state_names[], *const health_names[], *const rollout_state_names[];
extern const char *const alarm_kind_names[], *const event_kind_names[], *const service_names[];
