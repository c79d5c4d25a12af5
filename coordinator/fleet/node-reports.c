#include "coordinator/fleet/node-reports.h"

#include "coordinator/fleet/adoption.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/fleet/reports.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

#define CAPACITY_MAX (UINT64_C(1) << 40)

static int check_node_report(const NodeReport *report, Error *error) {
    if ((unsigned)report->accelerator > NODE_REPORT__ACCELERATOR__UNUSABLE || report->cpus > CAPACITY_MAX ||
        report->memory_mib > CAPACITY_MAX || report->disk_mib > CAPACITY_MAX ||
        strlen(report->problem) > LINK_TEXT_MAX || strlen(report->revocation_problem) > LINK_TEXT_MAX ||
        strlen(report->host_kernel) > LINK_VERSION_MAX || strlen(report->host_kernel_version) > LINK_VERSION_MAX ||
        strlen(report->vmm) > LINK_VERSION_MAX || !digest_is_valid_or_empty(report->vmm_digest) ||
        !digest_is_valid_or_empty(report->initramfs) || strlen(report->network_problem) > LINK_TEXT_MAX ||
        strlen(report->version) > 64 || report->n_kernels > NODE_KERNELS_MAX || report->spares > NODE_SANDBOXES_MAX ||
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
    node->known_fields = report->known_fields & INT64_MAX;
    node->known_goals = report->known_goals & INT64_MAX;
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

    /* Its orders follow what it understands. */
    if (node->known_fields != before->known_fields || node->known_goals != before->known_goals)
        MAP_FOREACH(Sandbox, sandbox, &node->sandboxes)
            fleet_touch(fleet, RECORD_SANDBOX, sandbox);
    record_free(RECORD_NODE, before);
}

/* `usable` gets those of its reports on sandboxes that can be taken now. */
static int check_report(Fleet *fleet, const Node *node, const Report *report, usec_t now, Vector *usable,
                        Error *error) {
    int r;

    if (MAX(report->n_sandboxes, report->n_strays) > NODE_SANDBOXES_MAX)
        return error_set(error, -EBADMSG, "it reports on more than %d sandboxes", NODE_SANDBOXES_MAX);

    if (report->node) {
        r = check_node_report(report->node, error);
        if (r < 0)
            return r;
    }

    for (size_t i = 0; i < report->n_sandboxes; i++) {
        const SandboxReport *one = report->sandboxes[i];
        const Sandbox *sandbox = map_get(&node->sandboxes, one->id);

        if (!sandbox || sandbox_awaits_kernel(fleet, sandbox, one, now))
            continue;

        r = sandbox_check_report(fleet, one, error);
        if (r < 0)
            return r;

        vector_push(usable, one);
    }
    return 0;
}

int node_take_report(Fleet *fleet, Node *node, const Report *report, usec_t now, Error *error) {
    _cleanup_vector_ Vector usable = {0};
    int r;

    r = check_report(fleet, node, report, now, &usable, error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < report->n_strays; i++) {
        r = sandbox_adopt(fleet, node, report->strays[i], now, error);
        if (r < 0)
            return r;
    }

    if (report->node)
        take_node_report(fleet, node, report->node);

    VECTOR_FOREACH(const SandboxReport, one, &usable) {
        Sandbox *sandbox = map_get(&node->sandboxes, one->id);

        if (sandbox) {
            if (order_catch_up(sandbox, one))
                fleet_save(fleet, RECORD_SANDBOX, sandbox);
            sandbox_take_report(fleet, sandbox, one, now);
        }
    }
    return 0;
}
