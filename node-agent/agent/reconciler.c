#include "node-agent/agent/reconciler.h"

#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/link/support.h"
#include "lib/policy/policy.h"
#include "node-agent/agent/host-kernel.h"
#include "node-agent/agent/sandbox/disk.h"
#include "node-agent/agent/sandbox/lookahead.h"
#include "node-agent/agent/sandbox/space.h"
#include "node-agent/agent/sandbox/spares.h"
#include "node-agent/agent/strays.h"
#include "node-agent/agent/vmm/firecracker.h"

#define DOWNLOAD_THREADS 2
#define DISK_THREADS 4
#define VMM_THREADS 2

static void on_change(void *userdata) {
    Reconciler *reconciler = userdata;

    reconciler->looks_at_all = true;
    watch_trigger(&reconciler->pass);
}

/* For a change that concerns no sandbox at rest. */
static void on_progress(void *userdata) {
    watch_trigger(&((Reconciler *)userdata)->pass);
}

void reconciler_wake(Reconciler *reconciler, Sandbox *sandbox) {
    if (!TAKE_VALUE(sandbox->is_awake, true))
        vector_push(&reconciler->awake, sandbox);
    on_progress(reconciler);
}

static KernelReport kernel_report(CacheItem *item) {
    static const KernelReport__State states[] = {
        [CACHE_FETCHING] = KERNEL_REPORT__STATE__FETCHING,
        [CACHE_READY] = KERNEL_REPORT__STATE__READY,
        [CACHE_REFUSED] = KERNEL_REPORT__STATE__REFUSED,
    };
    KernelReport report = KERNEL_REPORT__INIT;

    report.digest = item->digest.hex;
    report.state = states[item->state];
    report.error = item->error.message;
    return report;
}

static SandboxReport report_sandbox(Reconciler *reconciler, const Sandbox *sandbox) {
    SandboxReport report = sandbox_report(sandbox);
    const StoredAccount *account = broker_control_account(&reconciler->broker, report.id);
    const Ledger *ledger = account->ledger;

    /* The coordinator forgets a sandbox that is removed, so that report must have all of its spend. */
    if (report.state == SANDBOX_REPORT__STATE__REMOVED && reconciler->broker.report &&
        !stored_account_is_closed(account))
        report.state = SANDBOX_REPORT__STATE__STOPPED;

    if (ledger) {
        report.spent = ledger->spent;
        report.claim = ledger->claim;
        report.foreign_tokens = ledger->foreign_tokens;
        report.foreign_owner = ledger->foreign_owner;
        report.decoy_uses = ledger->decoy_uses;
        report.budgets_spent = ledger->budgets_spent;
    }
    return report;
}

/* The caller adds the kernels. */
static NodeReport report_node(Reconciler *reconciler) {
    NodeReport node = NODE_REPORT__INIT;
    const OrderSupport support = order_support_own();
    Host *host = &reconciler->host;

    node.known_fields = support.fields;
    node.known_goals = support.goals;
    node.cpus = reconciler->config->cpus;
    node.sandbox_cpus_max = host->config->vmm == VMM_FIRECRACKER ? FIRECRACKER_CPUS_MAX : 0;
    node.memory_mib = host->config->memory_bytes / MIB;
    node.disk_mib = host->disk_mib;
    node.accelerator = host->accelerator;
    node.version = REFIT_VERSION;
    node.spares = spares_ready(host);
    node.broker = reconciler->broker.report;
    node.rounds = reconciler->rounds;
    node.has_limits = reconciler->config->cgroups;

    node.host_kernel = (char *)host_kernel()->release;
    node.host_kernel_version = (char *)host_kernel()->version;
    node.host_kernel_built_usec = host_kernel()->built_usec;
    node.vmm = host->vmm.version;
    node.vmm_built_usec = (usec_t)MAX(host->vmm.inspected.st_mtime, 0) * USEC_PER_SEC;
    node.vmm_digest = host->vmm.digest.hex;
    node.initramfs = host->initramfs.hex;

    node.problem = host->problem.message;
    node.revocation_problem = host->cache.revoked.problem.message;
    node.network_problem = reconciler->filter.child.problem.message;
    if (isempty(node.network_problem))
        node.network_problem = reconciler->broker.child.problem.message;
    return node;
}

/* Sends what differs from what was last sent. */
static void report_changes(Reconciler *reconciler, const Vector *looked_at) {
    _cleanup_free_ KernelReport *kernels = xcalloc(reconciler->kernels.count, sizeof(KernelReport));
    _cleanup_free_ SandboxReport *sandboxes = xcalloc(looked_at->count, sizeof(SandboxReport));
    _cleanup_free_ uint64_t *hashes = xcalloc(looked_at->count, sizeof(uint64_t));
    _cleanup_vector_ Vector kernel_list = {0}, sandbox_list = {0};
    _cleanup_(strays_done) Strays strays = {0};
    NodeReport node = report_node(reconciler);
    Report report = REPORT__INIT;
    Host *host = &reconciler->host;
    uint64_t node_hash;

    VECTOR_FOREACH(const char, digest, &reconciler->kernels) {
        kernels[digest_index] = kernel_report(cache_want(&host->cache, CACHE_KERNEL, digest));
        vector_push(&kernel_list, &kernels[digest_index]);
    }
    node.kernels = (KernelReport **)kernel_list.items;
    node.n_kernels = kernel_list.count;

    VECTOR_FOREACH(const Sandbox, sandbox, looked_at) {
        sandboxes[sandbox_index] = report_sandbox(reconciler, sandbox);
        hashes[sandbox_index] =
            sandbox->desired_hash != 0 ? link_hash_message(&sandboxes[sandbox_index]) : sandbox->reported_hash;
        if (hashes[sandbox_index] != sandbox->reported_hash)
            vector_push(&sandbox_list, &sandboxes[sandbox_index]);
    }

    node_hash = link_hash_message(&node);
    report.node = node_hash != reconciler->reported_node_hash ? &node : NULL;
    report.sandboxes = (SandboxReport **)sandbox_list.items;
    report.n_sandboxes = sandbox_list.count;

    if (reconciler->must_report_strays) {
        strays = strays_list(&reconciler->sandboxes, &reconciler->filter, &reconciler->broker);
        report.strays = (SandboxSpec **)strays.specs.items;
        report.n_strays = strays.specs.count;
        report.policies = (PolicyText **)strays.policies.items;
        report.n_policies = strays.policies.count;
        report.desired_digest = reconciler_heartbeat(reconciler).desired_digest;
    }

    if ((!report.node && report.n_sandboxes + report.n_strays == 0) ||
        !reconciler->send_report(&report, reconciler->userdata))
        return;

    reconciler->must_report_strays = false;
    reconciler->reported_node_hash = node_hash;
    VECTOR_FOREACH(Sandbox, sandbox, looked_at)
        sandbox->reported_hash = hashes[sandbox_index];
}

void reconciler_connect(Reconciler *reconciler, Sandbox *sandbox) {
    const char *id = sandbox->journal.spec.id.hex;
    Vm *holder = sandbox_is_quarantined(sandbox) || vm_state(sandbox->holder) == VM_DEAD ? NULL : sandbox->holder;
    const BrokeredSandbox brokered = {
        .id = id,
        .boot = sandbox_live_boot(sandbox),
        .ancestors = sandbox->journal.spec.ancestors,
        .holder = holder,
        .wants_quiet = sandbox_wants_quiet(sandbox),
        .relocation = sandbox->gives_up == sandbox->journal.transit ? sandbox->gives_up : 0,
    };

    sandbox->is_quiet = broker_control_follow(&reconciler->broker, &brokered);
    if (sandbox->fork && sandbox->fork->copy.state == COPY_MADE && fork_find_original(sandbox))
        filter_control_inherit(id, fork_find_original(sandbox)->journal.spec.id.hex);
    filter_control_follow(&reconciler->filter, id, vm_id(holder),
                          &broker_control_account(&reconciler->broker, id)->origins);
}

/* A sandbox with a disk job under way is between two states, so it is left to the pass that follows that job. */
static void report_and_rest(Reconciler *reconciler, bool is_whole) {
    _cleanup_vector_ Vector awake = TAKE_STRUCT(reconciler->awake), reported = {0};

    VECTOR_FOREACH(Sandbox, sandbox, &awake)
        if (is_whole || !sandbox->busy)
            vector_push(&reported, sandbox);
    if (reported.count > 0 || awake.count == 0 || reconciler->reported_node_hash == 0)
        report_changes(reconciler, &reported);

    VECTOR_FOREACH(Sandbox, sandbox, &awake) {
        sandbox->is_awake = !sandbox_is_at_rest(sandbox);
        if (sandbox->is_awake)
            vector_push(&reconciler->awake, sandbox);
    }
}

static int compare_waits(const void *a, const void *b) {
    return CMP(((const Sandbox *)a)->phase_since_usec, ((const Sandbox *)b)->phase_since_usec);
}

/* After an order or a disk job, a pass looks only at the sandboxes that are awake. After any other change, and on each
 * tick, it looks at all of them. */
static void run_pass(void *userdata) {
    Reconciler *reconciler = userdata;
    Host *host = &reconciler->host;
    bool is_whole = TAKE_VALUE(reconciler->looks_at_all, false);

    if (is_whole) {
        vector_done(&reconciler->awake);
        MAP_FOREACH(Sandbox, sandbox, &reconciler->sandboxes)
            vector_push(&reconciler->awake, sandbox);
    }

    host_check_trial(host);
    VECTOR_FOREACH(const char, digest, &reconciler->kernels) {
        CacheItem *kernel = cache_want(&host->cache, CACHE_KERNEL, digest);

        if (kernel->state == CACHE_READY && host->accelerator == NODE_REPORT__ACCELERATOR__UNDECIDED)
            host_try_kernel(host, kernel);
    }

    /* Whoever has waited longest gets the next boot, so that a tenant which reboots without end holds up no other. */
    vector_sort(&reconciler->awake, compare_waits);
    host->swaps_under_way = 0;
    VECTOR_FOREACH(const Sandbox, sandbox, &reconciler->awake)
        host->swaps_under_way += sandbox_is_swapping(sandbox);
    VECTOR_FOREACH(Sandbox, sandbox, &reconciler->awake) {
        reconciler_connect(reconciler, sandbox);
        sandbox_advance(sandbox);
    }
    lookahead_maintain(host, &reconciler->sandboxes, &reconciler->awake);
    spares_maintain(host, reconciler->spare_kernel.hex, host->swaps_under_way == 0);

    report_and_rest(reconciler, is_whole);
    reconciler->on_pass(reconciler->userdata);
    if (is_whole && reconciler->has_snapshot)
        cache_sweep(&host->cache);
}

static void on_tick(void *userdata) {
    Reconciler *reconciler = userdata;

    vms_tick(&reconciler->host.vms);
    space_measure(&reconciler->host, &reconciler->sandboxes);
    vmm_binary_is_known(&reconciler->host.vmm);
    filter_control_tick(&reconciler->filter, reconciler->send_traffic(NULL, reconciler->userdata));
    broker_control_tick(&reconciler->broker);
    on_change(reconciler);
}

static void on_traffic(const Traffic *traffic, void *userdata) {
    Reconciler *reconciler = userdata;

    for (size_t i = 0; i < traffic->n_lines; i++) {
        const TrafficLine *line = traffic->lines[i];

        reconciler->decisions[line->outcome % OUTCOME_COUNT] += line->count;
        reconciler->bytes_sent += line->bytes_sent;
        reconciler->bytes_received += line->bytes_received;
    }
    reconciler->send_traffic(traffic, reconciler->userdata);
}

static void on_task_reply(const Vm *vm, const TaskReply *reply, void *userdata) {
    Reconciler *reconciler = userdata;
    Relay relay = RELAY__INIT;

    MAP_FOREACH(Sandbox, sandbox, &reconciler->sandboxes) {
        if (sandbox->holder != vm)
            continue;

        relay.sandbox = sandbox->journal.spec.id.hex;
        relay.boot = sandbox->journal.boot.hex;
        if (reply->leaves_processes)
            broker_control_detach_task(&reconciler->broker, relay.sandbox, reply->id);
        relay.reply = (TaskReply *)reply;
        reconciler->send_relay(&relay, reconciler->userdata);
    }
}

static void on_tasks_ended(const Vm *vm, char *const *tasks, size_t count, void *userdata) {
    Reconciler *reconciler = userdata;

    MAP_FOREACH(const Sandbox, sandbox, &reconciler->sandboxes)
        if (sandbox->holder == vm)
            broker_control_end_tasks(&reconciler->broker, sandbox->journal.spec.id.hex, tasks, count);
}

Sandbox *reconciler_add(Reconciler *reconciler, Sandbox *sandbox) {
    map_put(&reconciler->sandboxes, sandbox->journal.spec.id.hex, sandbox);
    return sandbox;
}

void reconciler_add_arrival(Reconciler *reconciler, const Journal *journal) {
    reconciler_wake(reconciler, reconciler_add(reconciler, sandbox_new(&reconciler->host, journal)));
}

void reconciler_report_node(Reconciler *reconciler) {
    reconciler->reported_node_hash = 0;
    reconciler->must_report_strays = reconciler->has_snapshot;
    on_progress(reconciler);
}

void reconciler_report_all(Reconciler *reconciler) {
    reconciler_report_node(reconciler);
    MAP_FOREACH(Sandbox, sandbox, &reconciler->sandboxes)
        sandbox->reported_hash = 0;
    on_change(reconciler);
}

Heartbeat reconciler_heartbeat(const Reconciler *reconciler) {
    Heartbeat heartbeat = HEARTBEAT__INIT;

    heartbeat.time_usec = now_realtime();
    heartbeat.node_report_digest = reconciler->reported_node_hash;
    heartbeat.desired_digest =
        link_hash_spare_kernel(reconciler->spare_kernel.hex) ^ reconciler->host.cache.revoked.offered_hash;

    VECTOR_FOREACH(const char, digest, &reconciler->kernels)
        heartbeat.desired_digest ^= link_hash_text(digest);
    MAP_FOREACH(const Sandbox, sandbox, &reconciler->sandboxes) {
        heartbeat.desired_digest ^= sandbox->desired_hash;
        heartbeat.report_digest ^= sandbox->desired_hash != 0 ? sandbox->reported_hash : 0;
    }
    return heartbeat;
}

/* A journal that cannot be read stops the agent: carrying on would kill that sandbox's VM as a stray. */
static int load_journals(Reconciler *reconciler, Error *error) {
    _cleanup_strings_ Vector ids = {0};
    int r;

    r = folder_list(JOURNAL_FOLDER, &ids, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, id, &ids) {
        Journal journal;

        if (!id_is_valid(id))
            continue;

        r = journal_read(id, &journal, error);
        if (r < 0)
            return error_prefix(error, -EBADMSG, "cannot resume from %s/agent", reconciler->config->state);

        journal_resume(&journal, host_boot_id());
        reconciler_add(reconciler, sandbox_new(&reconciler->host, &journal));
        free(journal.workload);
    }
    return 0;
}

static int start_gateway(Reconciler *reconciler, Child child, Error *error) {
    const AgentConfig *config = reconciler->config;
    int r;

    reconciler->broker = (BrokerControl){
        .child = child,
        .upstream_ca = config->upstream_ca,
        .on_change = on_change,
        .on_report = on_progress,
        .userdata = reconciler,
    };
    r = broker_control_start(&reconciler->broker, &reconciler->sandboxes, error);
    if (r < 0)
        return r;

    reconciler->filter = (FilterControl){
        .child = child,
        .handoff_fd = reconciler->broker.handoff_fds[0],
        .resolvers = config->resolvers,
        .proxy = config->proxy,
        .on_change = on_change,
        .on_traffic = on_traffic,
        .userdata = reconciler,
    };
    return filter_control_start(&reconciler->filter, &reconciler->sandboxes, error);
}

int reconciler_start(Reconciler *reconciler, sd_event *event, const AgentConfig *config, int root_fd,
                     const ApiClient *api, const Buffer *initramfs, Error *error) {
    Host *host = &reconciler->host;
    int r;

    reconciler->config = config;
    *host = (Host){
        .config = &config->host,
        .disk_worker = worker_new(event, DISK_THREADS),
        .copy_worker = worker_new(event, COPY_THREADS),
        .sandboxes = &reconciler->sandboxes,
        .cache = {.api = api,
                  .takes_bzimage = config->host.vmm == VMM_QEMU,
                  .trusted = &config->trusted,
                  .kernel_mirror = config->kernel_mirror,
                  .on_change = on_change,
                  .userdata = reconciler},
        .vms =
            {
                .event = event,
                .root_fd = root_fd,
                .worker = worker_new(event, VMM_THREADS),
                .disk_limits = config->host.disk_limits,
                .on_change = on_change,
                .on_task_reply = on_task_reply,
                .on_tasks_ended = on_tasks_ended,
                .userdata = reconciler,
            },
        .initramfs = digest_of(initramfs->data, initramfs->size),
        .accelerator = config->host.accelerator == USE_EMULATION ? NODE_REPORT__ACCELERATOR__EMULATION
                                                                 : NODE_REPORT__ACCELERATOR__UNDECIDED,
        .on_disk_job_done = on_progress,
        .userdata = reconciler,
    };
    for (CacheKind kind = 0; kind < CACHE_KIND_COUNT; kind++)
        host->cache.workers[kind] = worker_new(event, DOWNLOAD_THREADS);

    host->vmm = (VmmBinary){
        .path = config->vmm_program,
        .worker = host->disk_worker,
        .on_change = on_change,
        .userdata = reconciler,
    };
    vmm_binary_is_known(&host->vmm);
    watch_deferred(&reconciler->pass, event, run_pass, reconciler);
    watch_every(&reconciler->tick, event, USEC_PER_SEC, on_tick, reconciler);

    r = file_ensure(INITRAMFS_PATH, initramfs->data, initramfs->size, 0644, error);
    if (r < 0)
        return r;

    r = folder_prepare(JOURNAL_FOLDER, error);
    if (r < 0)
        return r;

    r = folder_prepare(DISKS_FOLDER, error);
    if (r < 0)
        return r;

    r = cache_load(&host->cache, error);
    if (r < 0)
        return r;

    r = vms_adopt(&host->vms, error);
    if (r < 0)
        return r;

    r = load_journals(reconciler, error);
    if (r < 0)
        return r;

    r = start_gateway(reconciler, (Child){.event = event, .root_fd = root_fd, .fd = -1}, error);
    if (r < 0)
        return r;

    vms_discard_unclaimed(&host->vms);
    space_measure(host, &reconciler->sandboxes);
    on_change(reconciler);
    return 0;
}
