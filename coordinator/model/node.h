/* A KVM host: what is stored about it, and what it has said since the coordinator started. */
#pragma once

#include "coordinator/model/attribute.h"
#include "coordinator/model/clock.h"
#include "lib/base/map.h"
#include "lib/link/support.h"
#include "lib/secret/seal.h"

/* As Rounds in link.proto. */
typedef struct NodeRounds {
    uint64_t keys, authority, tokens, coordinator;
} NodeRounds;

typedef enum Service {
    NODE_IN_SERVICE,
    NODE_CORDONED,
    NODE_DRAINED,
    NODE_QUARANTINED,
    NODE_RETIRED,
} Service;

/* How many of a node's sandboxes run one kernel. */
typedef struct KernelCount {
    const char *kernel; /* a shared text; "" for those that are at rest or frozen */
    uint64_t sandboxes;
} KernelCount;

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
    uint64_t known_fields, known_goals; /* see lib/link/support.h */
    Service service;

    /* Each plan of a rollout reads these of every node, and its service, so they lie together. */
    usec_t heard_usec;        /* monotonic */
    usec_t heartbeat_usec;    /* the interval that it was told */
    uint64_t revision;        /* grows with each change to it or to its sandboxes */
    Vector slots;             /* the sandboxes that hold one */
    uint64_t tended_revision; /* this and the next are for rollout/slots.c */
    usec_t tended_usec;

    usec_t next_expiry_usec;               /* no time to live or hold of its sandboxes ends before this */
    Map sandboxes;                         /* by id */
    uint64_t specs_digest, reports_digest; /* of them all; see link.h */
    Map holdings;                          /* by secret */
    uint64_t delivery;                     /* of the keys that it was last sent */
    Sealer sealer;
    KernelCount *by_kernel; /* of which some may count none */
    size_t by_kernel_count;
    uint64_t own_revision; /* grows with each change to the node itself */
    uint64_t running, changing, cpus_used, memory_mib_used, disk_mib_used;
    uint64_t relocations; /* that are under way, to it or from it */
    uint64_t departures;  /* sandboxes that are to leave it, or whose copies it has yet to delete */
    uint64_t edges;       /* a bit for the slot of each that it is in touch with */
    NodeReport *report;   /* NULL until it has reported since the coordinator started */
    uint64_t report_hash;
    usec_t clock_usec; /* its own monotonic clock, in its last message */
    int64_t clock_skew_usec;
    usec_t clash_usec;       /* when a second agent last used its key */
    uint64_t adoptions;      /* since the coordinator started, so that it cannot fill the audit log */
    uint64_t cohorts;        /* that it has caused since then, so that it cannot fill the history */
    bool has_unknown_kernel; /* since the last was published */
    bool has_caught_up;      /* since it connected, a heartbeat has shown it in step */
    struct Peer *peer;       /* NULL until it has connected */
} Node;

/* Whether its keys work. */
static inline bool node_is_enrolled(const Node *node) {
    return node->service < NODE_QUARANTINED;
}

/* As the API and the store name them. Each list ends with NULL. */
extern const char *const accelerator_names[];
extern const char *const service_names[];

extern const RecordType node_record;

/* Just after the coordinator's start a node is neither, because it has had no time to connect. */
bool node_is_silent(const Node *node, Clock now);

bool node_is_online(const Node *node, Clock now);

typedef enum Presence {
    NODE_ONLINE,
    NODE_SILENT,
    NODE_CONNECTING,
    PRESENCE_COUNT,
} Presence;

extern const char *const presence_names[];
Presence node_presence(const Node *node, Clock now);

/* For all its sandboxes' disks. 0 if it has not said, as an agent of the first release never does. */
static inline uint64_t node_disk_mib(const Node *node) {
    return node->report ? node->report->disk_mib : 0;
}

/* NULL if the node has said nothing of it. */
const KernelReport *node_kernel_report(const Node *node, const char *digest);

Rounds node_rounds_message(const NodeRounds *rounds);

OrderSupport node_order_support(const Node *node);

/* Whether its agent knows how to hand a sandbox to another, and to take one. */
bool node_can_relocate(const Node *node);

/* Whether its agent knows how to carry, pause and fork. */
static inline bool node_can_save(const Node *node) {
    return node_order_support(node).goals & BIT(SANDBOX_SPEC__GOAL__PAUSED);
}

/* After a restore, until it has said what it has. */
static inline bool node_owes_inventory(const Node *node) {
    return node->restored_usec > 0 && node->service != NODE_RETIRED;
}
