#include "coordinator/fleet/nodes.h"

#include "coordinator/fleet/adoption.h"
#include "coordinator/fleet/audit.h"
#include "coordinator/fleet/reports.h"
#include "lib/base/digest.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

#define CAPACITY_MAX (UINT64_C(1) << 40)

int node_find(const Fleet *fleet, const char *name, Node **ret, Error *error) {
    *ret = map_get(&fleet->nodes, name);
    return *ret ? 0 : error_set(error, -ENOENT, "there is no node %.80s; see `refit node list`", name);
}

static int check_keys_are_free(const Fleet *fleet, const char *link_key, const char *token_hash, Error *error) {
    if (map_get(&fleet->nodes_by_key, link_key) || map_get(&fleet->nodes_by_token, token_hash) ||
        map_get(&fleet->quarantined_by_key, link_key) || map_get(&fleet->quarantined_by_token, token_hash) ||
        map_get(&fleet->tokens, token_hash))
        return error_set(error, -EEXIST, "these keys are in use; if this host is a clone, empty its state folder");
    return 0;
}

int node_replace_keys(Fleet *fleet, Node *node, const char *link_key, const char *token_hash, uint64_t round,
                      Error *error) {
    if (streq(node->link_key, link_key) && streq(node->token_hash, token_hash))
        return 0;
    if (check_keys_are_free(fleet, link_key, token_hash, error) < 0)
        return -EEXIST;

    fleet_forget_node_keys(fleet, node);
    string_replace(&node->link_key, link_key);
    string_replace(&node->token_hash, token_hash);
    node->rounds.keys = MAX(node->rounds.keys, MIN(round, fleet->identity->rounds.keys));
    fleet_add(fleet, RECORD_NODE, node);
    return 0;
}

int node_join(Fleet *fleet, Token *token, const char *name, const char *link_key, const char *token_hash, Clock now,
              Node **ret, Error *error) {
    Node *node = map_get(&fleet->nodes, name);

    if (node && node_is_enrolled(node) && streq(node->link_key, link_key) && streq(node->token_hash, token_hash)) {
        *ret = node;
        return 0;
    }

    if (token->uses_left == 0)
        return error_set(error, -EACCES, "this join token has been used up; make another with `refit node token`");
    if (node && (token->created_usec < node->quarantined_usec ||
                 (node->service == NODE_QUARANTINED &&
                  (streq(node->link_key, link_key) || streq(node->token_hash, token_hash)))))
        return error_set(error, -EACCES, "node %s was quarantined, and needs new keys and a join token made since",
                         name);
    if (node && node_is_enrolled(node))
        return error_set(error, -EEXIST, "another node has joined as %s; give this one its own \"name\"", name);
    if (check_keys_are_free(fleet, link_key, token_hash, error) < 0)
        return -EEXIST;

    token->uses_left--;
    fleet_save(fleet, RECORD_TOKEN, token);

    if (!node) {
        node = record_new(RECORD_NODE);
        string_replace(&node->name, name);
    }

    audit_add_for_node(fleet, node, "return", "it has joined anew", now.realtime);
    if (node->service == NODE_QUARANTINED)
        fleet_forget_node_keys(fleet, node);

    *ret = node;
    node->service = NODE_IN_SERVICE;
    string_replace(&node->link_key, link_key);
    string_replace(&node->token_hash, token_hash);
    string_replace(&node->join_token, token->id);
    node->rounds = fleet->identity->rounds;
    node->joined_usec = now.realtime;
    node->heard_usec = now.monotonic;
    fleet_add(fleet, RECORD_NODE, node);
    return 0;
}

bool node_is_silent(const Node *node, Clock now) {
    return now.monotonic > node->heard_usec + SILENT_HEARTBEATS * link_clamp_heartbeat(node->heartbeat_usec) ||
           node->service == NODE_QUARANTINED;
}

bool node_is_online(const Node *node, Clock now) {
    return node->report && !node_is_silent(node, now);
}

Rounds node_rounds_message(const NodeRounds *rounds) {
    Rounds message = ROUNDS__INIT;

    message.keys = rounds->keys;
    message.authority = rounds->authority;
    message.tokens = rounds->tokens;
    message.coordinator = rounds->coordinator;
    return message;
}

const KernelReport *node_kernel_report(const Node *node, const char *digest) {
    for (size_t i = 0; node->report && i < node->report->n_kernels; i++)
        if (streq(node->report->kernels[i]->digest, digest))
            return node->report->kernels[i];
    return NULL;
}

static int check_node_report(const NodeReport *report, Error *error) {
    if ((unsigned)report->accelerator > NODE_REPORT__ACCELERATOR__UNUSABLE || report->cpus > CAPACITY_MAX ||
        report->memory_mib > CAPACITY_MAX || strlen(report->problem) > LINK_TEXT_MAX ||
        strlen(report->revocation_problem) > LINK_TEXT_MAX || strlen(report->host_kernel) > LINK_VERSION_MAX ||
        strlen(report->host_kernel_version) > LINK_VERSION_MAX || strlen(report->vmm) > LINK_VERSION_MAX ||
        !digest_is_valid_or_empty(report->vmm_digest) || !digest_is_valid_or_empty(report->initramfs) ||
        strlen(report->network_problem) > LINK_TEXT_MAX || strlen(report->version) > 64 ||
        report->n_kernels > NODE_KERNELS_MAX || report->spares > NODE_SANDBOXES_MAX ||
        (report->broker && !link_broker_report_is_sane(report->broker)))
        return error_set(error, -EBADMSG, "its report on itself is out of bounds");

    for (size_t i = 0; i < report->n_kernels; i++)
        if (!digest_is_valid(report->kernels[i]->digest) || strlen(report->kernels[i]->error) > LINK_TEXT_MAX)
            return error_set(error, -EBADMSG, "its report on a kernel is out of bounds");
    return 0;
}

static void take_node_report(Fleet *fleet, Node *node, const NodeReport *report) {
    const NodeRounds *wanted = &fleet->identity->rounds;
    Node *before = record_copy(RECORD_NODE, node);

    message_free(node->report);
    node->report = message_clone(report);
    node->report_hash = link_hash_message(report);

    node->cpus = report->cpus;
    node->memory_mib = report->memory_mib;
    node->accelerator = report->accelerator;
    string_replace_disarmed(&node->version, report->version);
    string_replace_disarmed(&node->host_kernel, report->host_kernel);
    string_replace_disarmed(&node->host_kernel_version, report->host_kernel_version);
    string_replace(&node->initramfs, report->initramfs);

    if (report->rounds) {
        node->rounds.authority = MIN(report->rounds->authority, wanted->authority);
        node->rounds.tokens = MIN(report->rounds->tokens, wanted->tokens);
        node->rounds.coordinator = MIN(report->rounds->coordinator, wanted->coordinator);
    }

    /* An agent that has just started has not examined it yet. */
    if (!isempty(report->vmm_digest)) {
        string_replace_disarmed(&node->vmm, report->vmm);
        string_replace(&node->vmm_digest, report->vmm_digest);
    }

    if (record_equal(RECORD_NODE, before, node))
        fleet_touch(fleet, RECORD_NODE, node);
    else
        fleet_save(fleet, RECORD_NODE, node);
    record_free(RECORD_NODE, before);
}

int node_take_report(Fleet *fleet, Node *node, const Report *report, usec_t now, Error *error) {
    int r = report->node ? check_node_report(report->node, error) : 0;
    _cleanup_vector_ Vector usable = {0};

    if (MAX(report->n_sandboxes, report->n_strays) > NODE_SANDBOXES_MAX)
        return error_set(error, -EBADMSG, "it reports on more than %d sandboxes", NODE_SANDBOXES_MAX);

    for (size_t i = 0; r >= 0 && i < report->n_sandboxes; i++) {
        const Sandbox *sandbox = map_get(&node->sandboxes, report->sandboxes[i]->id);

        if (sandbox && !sandbox_awaits_kernel(fleet, sandbox, report->sandboxes[i], now)) {
            r = sandbox_check_report(fleet, report->sandboxes[i], error);
            vector_push(&usable, report->sandboxes[i]);
        }
    }
    for (size_t i = 0; r >= 0 && i < report->n_strays; i++)
        r = sandbox_adopt(fleet, node, report->strays[i], now, error);
    if (r < 0)
        return r;

    if (report->node)
        take_node_report(fleet, node, report->node);

    VECTOR_FOREACH(const SandboxReport, one, &usable) {
        Sandbox *sandbox = map_get(&node->sandboxes, one->id);

        if (sandbox) {
            sandbox_catch_up(fleet, sandbox, one);
            sandbox_take_report(fleet, sandbox, one, now);
        }
    }
    return 0;
}
