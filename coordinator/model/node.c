#include "coordinator/model/node.h"

#include "coordinator/model/columns.h"
#include "lib/base/host.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

const char *const accelerator_names[] = {"undecided", "kvm", "emulation", "unusable", NULL};

const char *const service_names[] = {"in-service", "cordoned", "drained", "quarantined", "retired", NULL};

bool node_is_silent(const Node *node, Clock now) {
    return now.monotonic > node->heard_usec + SILENT_HEARTBEATS * link_clamp_heartbeat(node->heartbeat_usec) ||
           node->service == NODE_QUARANTINED;
}

bool node_is_online(const Node *node, Clock now) {
    return node->report && !node_is_silent(node, now);
}

const KernelReport *node_kernel_report(const Node *node, const char *digest) {
    for (size_t i = 0; node->report && i < node->report->n_kernels; i++)
        if (streq(node->report->kernels[i]->digest, digest))
            return node->report->kernels[i];
    return NULL;
}

Rounds node_rounds_message(const NodeRounds *rounds) {
    Rounds message = ROUNDS__INIT;

    message.keys = rounds->keys;
    message.authority = rounds->authority;
    message.tokens = rounds->tokens;
    message.coordinator = rounds->coordinator;
    return message;
}

OrderSupport node_order_support(const Node *node) {
    return order_support_reported(node->known_fields, node->known_goals);
}

static const Attribute node_attributes[] = {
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
    NUMBER(Node, known_fields),
    NUMBER(Node, known_goals),
    {0},
};

const RecordType node_record = {
    .table = "nodes",
    .size = sizeof(Node),
    .key_count = 1,
    .has_unique_column = true,
    .attributes = node_attributes,
};

const char *const presence_names[] = {"online", "silent", "connecting", NULL};

Presence node_presence(const Node *node, Clock now) {
    if (node_is_online(node, now))
        return NODE_ONLINE;
    return node_is_silent(node, now) ? NODE_SILENT : NODE_CONNECTING;
}

bool node_can_relocate(const Node *node) {
    SandboxSpec order = SANDBOX_SPEC__INIT;

    order.relocation = 1;
    return !order_find_unsupported(&order, node_order_support(node));
}
