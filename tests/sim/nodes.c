/* Agents that follow step.h, over VMs that are only states. */
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/link/support.h"
#include "node-agent/agent/sandbox/standing.h"
#include "tests/sim/sim.h"

#define TIMEOUT_USEC (20 * USEC_PER_SEC)
#define SYMPTOM_USEC (2 * STEP_USEC)

bool vm_is_alive(const SimVm *vm) {
    return vm->state != VM_ABSENT && vm->state != VM_DEAD;
}

static usec_t node_clock(const Sim *sim, size_t node) {
    return sim->now + sim->nodes[node].clock_offset_usec;
}

static Flaw flaw_of(const Sim *sim, const SimSandbox *sandbox, const SimVm *vm) {
    if (sim->flaws[vm->kernel] == FLAW_NONE && sandbox->is_hostile && vm->kernel > 0)
        return sandbox->has_probe ? FLAW_UNHEALTHY : FLAW_CRASHES;
    return sim->flaws[vm->kernel];
}

static void mount_disk(SimSandbox *sandbox, Flaw flaw) {
    bool restores =
        journal_guest_goal(&sandbox->journal) == GUEST_ORDER__GOAL__RESTORE || sandbox->journal.was_interrupted;
    SimVm *holder = &sandbox->holder;

    if (flaw == FLAW_CANNOT_MOUNT) {
        holder->state = VM_BROKEN;
        return;
    }

    holder->has_restored =
        TAKE_VALUE(sandbox->checkpoint, 0) == sandbox->journal.checkpoint && restores && flaw != FLAW_CANNOT_RESTORE;
    holder->state = restores && !holder->has_restored ? VM_NOT_RESTORED : VM_RUNNING;
}

static void follow_order(SimSandbox *sandbox) {
    GuestOrder__Goal goal = journal_guest_goal(&sandbox->journal);
    SimVm *holder = &sandbox->holder;

    if (goal == GUEST_ORDER__GOAL__RESTORE || goal == GUEST_ORDER__GOAL__WAIT)
        return;

    sandbox->checkpoint = sandbox->cannot_be_saved ? 0 : sandbox->journal.checkpoint;
    if (goal == GUEST_ORDER__GOAL__SAVE)
        holder->state = sandbox->cannot_be_saved ? VM_NOT_SAVED : VM_SAVED;
    else if (goal == GUEST_ORDER__GOAL__STOP)
        holder->state = VM_STOPPED;
    else
        holder->state = goal == GUEST_ORDER__GOAL__DRAIN && !sandbox->is_busy ? VM_DRAINED : VM_RUNNING;
}

static void run_vms(Sim *sim, SimSandbox *sandbox, bool has_agent) {
    SimVm *holder = &sandbox->holder, *waiting = &sandbox->waiting;
    Flaw flaw = flaw_of(sim, sandbox, holder);

    if (waiting->state == VM_BOOTING && !one_in(sim, 3))
        waiting->state = sim->flaws[waiting->kernel] == FLAW_CANNOT_BOOT ? VM_DEAD : VM_WAITING;

    sandbox->writes += holder->state == VM_RUNNING;
    if (holder->state == VM_MOUNTING)
        mount_disk(sandbox, flaw);
    else if (holder->state < VM_RUNNING || holder->state >= VM_STOPPED)
        return;
    else if (flaw == FLAW_CRASHES && sim->now >= holder->since_usec + SYMPTOM_USEC)
        holder->state = VM_DEAD;
    else if (has_agent && (!sandbox->is_deaf || holder->state == VM_NOT_RESTORED))
        follow_order(sandbox);
}

/* The agent takes a guest's word only for the checkpoint that it has asked for. */
static VmState holder_state(const SimSandbox *sandbox) {
    bool is_stale = sandbox->holder.state == VM_SAVED && sandbox->checkpoint != sandbox->journal.checkpoint;

    return is_stale ? VM_RUNNING : sandbox->holder.state;
}

static Step decide(const Sim *sim, const SimSandbox *sandbox, const char *host_boot) {
    usec_t now = node_clock(sim, sandbox->node);

    return sandbox_step(&sandbox->journal,
                        &(Observed){
                            .desired = &sandbox->desired,
                            .has_clearance = now < sandbox->clearance_until_usec,
                            .now_usec = now,
                            .in_phase_usec = sim->now - sandbox->phase_since_usec,
                            .boot_timeout_usec = TIMEOUT_USEC,
                            .stop_timeout_usec = TIMEOUT_USEC,
                            .holder = holder_state(sandbox),
                            .waiting = sandbox->waiting.state,
                            .holder_failure = "the VM ended",
                            .waiting_failure = "the VM did not boot",
                            .holder_gave_up = sim->flaws[sandbox->holder.kernel] == FLAW_CANNOT_MOUNT,
                            .can_save = true,
                            .can_restore = true,
                            .is_quiet = !sandbox->is_busy,
                            .checkpoint_failure = "CRIU failed",
                            .copy = &sandbox->copy,
                            .gives_up = sandbox->gives_up,
                            .discards = sandbox->discards,
                            .waiting_id = sandbox->waiting.id.hex,
                            .waiting_kernel = sim->kernels[sandbox->waiting.kernel].hex,
                            .vmm = "",
                            .vmm_digest = "",
                            .initramfs = "",
                            .host_boot = host_boot,
                        });
}

static void write_journal(Sim *sim, SimSandbox *sandbox, const Journal *next) {
    const unsigned at_rest = BIT(PHASE_RUNNING) | BIT(PHASE_STOPPED) | BIT(PHASE_PAUSED) | BIT(PHASE_FAILED);

    if (!streq(next->holder.hex, sandbox->holder.id.hex)) {
        if (vm_is_alive(&sandbox->holder))
            sim_fail(sim, "sandbox %s lost track of a VM that has its disk", next->spec.name);
        sandbox->holder = isempty(next->holder.hex) ? (SimVm){0} : TAKE_STRUCT(sandbox->waiting);
    }

    if (sandbox->journal.phase == PHASE_STARTING && next->phase == PHASE_RUNNING &&
        (next->carry == SANDBOX_REPORT__CARRY__CARRIED) != sandbox->holder.has_restored)
        sim_fail(sim, "sandbox %s is wrong about its processes", next->spec.name);

    if ((next->phase == PHASE_DRAINING || next->phase == PHASE_SAVING) && next->spec.needs_clearance &&
        next->spec.goal == GOAL_RUNNING)
        sandbox->drains += !TAKE_VALUE(sandbox->is_disrupted, true);
    if (BIT(next->phase) & at_rest) {
        sandbox->is_disrupted = sandbox->was_stranded = false;
        sandbox->copy.state = COPY_PENDING;
    }

    sim_trace(sim, "%s on node %zu is %s", next->spec.name, sandbox->node, phase_names[next->phase]);
    sandbox->journal = *next;
    sandbox->phase_since_usec = sim->now;
}

static void advance(Sim *sim, SimSandbox *sandbox, const char *host_boot) {
    for (;;) {
        Step step = decide(sim, sandbox, host_boot);

        if (step.action == ACTION_COPY_DISK)
            fork_copy_disk(sim, sandbox);
        if (step.action == ACTION_NONE || step.action == ACTION_COPY_DISK)
            return;

        if (step.action == ACTION_JOURNAL)
            write_journal(sim, sandbox, &step.next);
        else if (step.action == ACTION_BOOT_WAITING) {
            sandbox->waiting =
                (SimVm){.state = VM_BOOTING, .kernel = sim_kernel(sim, sandbox->journal.next_kernel.hex)};
            snprintf(sandbox->waiting.id.hex, sizeof(Id), "%016" PRIx64, ++sim->sent);
        } else if (step.action == ACTION_DISCARD_WAITING)
            sandbox->waiting = (SimVm){0};
        else if (step.action == ACTION_ATTACH) {
            sandbox->holder.state = VM_MOUNTING;
            sandbox->holder.since_usec = sim->now;
            sandbox->was_hurt |= sandbox->is_disrupted && sim->flaws[sandbox->holder.kernel] != FLAW_NONE;
        } else if (step.action == ACTION_KILL_HOLDER)
            sandbox->holder.state = VM_DEAD;
        else
            sandbox->journal.phase = PHASE_REMOVED;
    }
}

static void take_spec(Sim *sim, size_t node, const SandboxSpec *spec) {
    SimSandbox *sandbox = find_copy(sim, spec->id, node);

    if (!sandbox)
        sim_fail(sim, "%s is placed on node %zu, which lacks its disk", spec->name, node);
    if (spec_from_message(spec, &sandbox->desired, NULL) < 0)
        sim_fail(sim, "the coordinator sent a bad spec");
    if (!TAKE_VALUE(sandbox->is_known, true))
        sandbox->journal.spec = sandbox->desired;
}

/* A clearance counts even in a message that is too old for the rest to. */
static void take_message(Sim *sim, const Message *message) {
    SimNode *node = &sim->nodes[message->node];
    _cleanup_message_ ToNode *contents = NULL;
    bool is_new = message->number > node->generation;

    if (sim->now < node->down_until_usec)
        return;

    contents = message_unpack(&to_node__descriptor, message->bytes.data, message->bytes.size);
    node->generation = MAX(node->generation, message->number);
    if (contents->relocation) {
        if (is_new)
            relocation_follow_order(sim, message->node, contents->relocation);
        return;
    }

    for (size_t i = 0; is_new && i < contents->desired->n_sandboxes; i++)
        take_spec(sim, message->node, contents->desired->sandboxes[i]);

    for (size_t i = 0; i < contents->clearance->n_sandboxes; i++) {
        SimSandbox *sandbox = find_copy(sim, contents->clearance->sandboxes[i], message->node);

        if (sandbox)
            sandbox->clearance_until_usec = MAX(sandbox->clearance_until_usec, contents->clearance->until_usec);
    }
}

static Health health_of(const Sim *sim, const SimSandbox *sandbox) {
    const SimVm *holder = &sandbox->holder;

    if (!sandbox->has_probe || !vm_is_alive(holder))
        return HEALTH__NO_PROBE;
    if (sim->now < holder->since_usec + SYMPTOM_USEC)
        return HEALTH__HEALTH_STARTING;
    return flaw_of(sim, sandbox, holder) == FLAW_UNHEALTHY ? HEALTH__UNHEALTHY : HEALTH__HEALTHY;
}

static void send_report(Sim *sim, size_t node) {
    SandboxReport sandboxes[SIM_SANDBOXES_MAX], *sandbox_list[SIM_SANDBOXES_MAX];
    KernelReport kernels[SIM_KERNELS], *kernel_list[SIM_KERNELS];
    ToCoordinator message = TO_COORDINATOR__INIT;
    NodeReport about = NODE_REPORT__INIT;
    Report report = REPORT__INIT;

    for (size_t i = 0; i < SIM_KERNELS; i++) {
        kernel_report__init(kernel_list[about.n_kernels++] = &kernels[i]);
        kernels[i].digest = sim->kernels[i].hex;
        if (i == 0 || sim->now >= sim->nodes[node].fetched_usec)
            kernels[i].state = KERNEL_REPORT__STATE__READY;
    }

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count)
        if (sandbox->node == node && sandbox->is_known) {
            SandboxReport *entry = sandbox_list[report.n_sandboxes] = &sandboxes[report.n_sandboxes];

            *entry = journal_report(&sandbox->journal);
            entry->health = health_of(sim, sandbox);
            entry->busy = sandbox->is_busy;
            entry->transit = sandbox->journal.transit > sandbox->desired.relocation ? sandbox->journal.transit : 0;
            report.n_sandboxes++;
        }

    about.known_fields = order_support_own().fields;
    about.known_goals = order_support_own().goals;
    about.kernels = kernel_list;
    about.cpus = about.memory_mib = 100000;
    report.node = &about;
    report.sandboxes = sandbox_list;
    message.report = &report;
    message.clock_usec = node_clock(sim, node);
    link_send(sim, node, false, &message);
}

static void name_boot(const SimNode *node, char name[16]) {
    snprintf(name, 16, "%u", node->boots);
}

void nodes_step(Sim *sim) {
    link_deliver(sim, true, take_message);

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count) {
        bool has_agent = sim->now >= sim->nodes[sandbox->node].down_until_usec;
        char host_boot[16];

        name_boot(&sim->nodes[sandbox->node], host_boot);
        run_vms(sim, sandbox, has_agent);
        if (has_agent && sandbox->is_known)
            advance(sim, sandbox, host_boot);
    }

    for (size_t node = 0; node < sim->node_count; node++)
        if (sim->now >= sim->nodes[node].down_until_usec)
            send_report(sim, node);
}

void node_crash_agent(Sim *sim, size_t node, usec_t duration) {
    char host_boot[16];

    sim_trace(sim, "the agent of node %zu is down for %s", node, FORMAT_DURATION(duration));
    sim->nodes[node].down_until_usec = sim->now + duration;
    sim->nodes[node].generation = sim->sent;
    name_boot(&sim->nodes[node], host_boot);

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count)
        if (sandbox->node == node && sandbox->is_known) {
            sandbox->was_stranded |= sandbox->is_disrupted || sandbox->journal.phase == PHASE_HELD ||
                                     sandbox->journal.phase == PHASE_SETTLING;
            sandbox->waiting = (SimVm){0};
            sandbox->desired = sandbox->journal.spec;
            sandbox->clearance_until_usec = sandbox->gives_up = sandbox->discards = 0;
            sandbox->copy.state = COPY_PENDING;
            sandbox->phase_since_usec = sim->now + duration;
            journal_resume(&sandbox->journal, host_boot);
        }
}

void node_crash_host(Sim *sim, size_t node, usec_t duration) {
    sim_trace(sim, "node %zu loses power", node);
    sim->nodes[node].boots++;
    sim->nodes[node].clock_offset_usec = -sim->now;

    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count)
        if (sandbox->node == node && vm_is_alive(&sandbox->holder))
            sandbox->holder.state = VM_DEAD;
    node_crash_agent(sim, node, duration);
}
