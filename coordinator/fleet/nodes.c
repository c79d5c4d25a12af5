#include "coordinator/fleet/nodes.h"

#include "common/digest.h"
#include "common/text.h"
#include "coordinator/fleet/reports.h"
#include "proto/link.h"

#define CAPACITY_MAX (UINT64_C(1) << 40)

int node_find(const Fleet *fleet, const char *name, Node **ret, Error *error) {
    *ret = map_get(&fleet->nodes, name);
    return *ret ? 0 : error_set(error, -ENOENT, "there is no node %.80s; see `refit node list`", name);
}

int node_join(Fleet *fleet, Token *token, const char *name, const char *link_key, const char *token_hash, Clock now,
              Node **ret, Error *error) {
    Node *node = map_get(&fleet->nodes, name);

    if (node && node->service != NODE_RETIRED && streq(node->link_key, link_key) &&
        streq(node->token_hash, token_hash)) {
        *ret = node;
        return 0;
    }

    if (token->uses_left == 0)
        return error_set(error, -EACCES, "this join token has been used up; make another with `refit node token`");
    if (node && node->service != NODE_RETIRED)
        return error_set(error, -EEXIST, "another node has joined as %s; give this one its own \"name\"", name);
    if (map_get(&fleet->nodes_by_key, link_key) || map_get(&fleet->nodes_by_token, token_hash) ||
        map_get(&fleet->tokens, token_hash))
        return error_set(error, -EEXIST, "these keys are in use; if this host is a clone, empty its state folder");

    token->uses_left--;
    fleet_save(fleet, RECORD_TOKEN, token);

    if (!node) {
        node = record_new(RECORD_NODE);
        string_replace(&node->name, name);
    }

    *ret = node;
    node->service = NODE_IN_SERVICE;
    string_replace(&node->link_key, link_key);
    string_replace(&node->token_hash, token_hash);
    node->joined_usec = now.realtime;
    node->heard_usec = now.monotonic;
    fleet_add(fleet, RECORD_NODE, node);
    return 0;
}

bool node_is_silent(const Node *node, Clock now) {
    return now.monotonic > node->heard_usec + SILENCE_USEC;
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
    message_free(node->report);
    node->report = message_clone(report);

    node->cpus = report->cpus;
    node->memory_mib = report->memory_mib;
    node->accelerator = report->accelerator;
    string_replace_disarmed(&node->version, report->version);
    string_replace_disarmed(&node->host_kernel, report->host_kernel);
    string_replace_disarmed(&node->host_kernel_version, report->host_kernel_version);
    string_replace(&node->initramfs, report->initramfs);

    /* An agent that has just started has not examined it yet. */
    if (!isempty(report->vmm_digest)) {
        string_replace_disarmed(&node->vmm, report->vmm);
        string_replace(&node->vmm_digest, report->vmm_digest);
    }
    fleet_save(fleet, RECORD_NODE, node);
}

int node_take_report(Fleet *fleet, Node *node, const Report *report, usec_t now, Error *error) {
    int r = report->node ? check_node_report(report->node, error) : 0;

    if (report->n_sandboxes > NODE_SANDBOXES_MAX)
        return error_set(error, -EBADMSG, "it reports on more than %d sandboxes", NODE_SANDBOXES_MAX);

    for (size_t i = 0; r >= 0 && i < report->n_sandboxes; i++)
        if (map_get(&node->sandboxes, report->sandboxes[i]->id))
            r = sandbox_check_report(fleet, report->sandboxes[i], error);
    if (r < 0)
        return r;

    if (report->node)
        take_node_report(fleet, node, report->node);

    for (size_t i = 0; i < report->n_sandboxes; i++) {
        Sandbox *sandbox = map_get(&node->sandboxes, report->sandboxes[i]->id);

        if (sandbox)
            sandbox_take_report(fleet, sandbox, report->sandboxes[i], now);
    }
    return 0;
}
