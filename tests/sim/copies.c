/* Forks and relocations, as the agent carries them out. */
#include "lib/base/text.h"
#include "tests/sim/sim.h"

SimSandbox *find_copy(Sim *sim, const char *id, size_t node) {
    ARRAY_FOREACH(sandbox, sim->sandboxes, sim->sandbox_count)
        if (sandbox->node == node && streq(sandbox->id.hex, id))
            return sandbox;
    return NULL;
}

void fork_copy_disk(Sim *sim, SimSandbox *fork) {
    const SimSandbox *original;
    Id parent;

    STRING_COPY(parent.hex, fork->journal.spec.ancestors);
    original = find_copy(sim, parent.hex, fork->node);
    if (original && phase_is_moving(original->journal.phase))
        return;

    if (!original || !original->journal.has_disk || (vm_is_alive(&original->holder) && original->cannot_be_saved)) {
        fork->copy = (DiskCopy){.state = COPY_FAILED, .failure = "its original cannot be copied"};
        return;
    }

    fork->checkpoint = vm_is_alive(&original->holder) ? sim->now : original->journal.checkpoint;
    fork->copy = (DiskCopy){.state = COPY_MADE, .checkpoint = fork->checkpoint, .boot = original->journal.boot};
}

static RelocationReport__State arrive(Sim *sim, size_t node, const RelocationOrder *order, const SimSandbox *source) {
    SimSandbox *copy = &sim->sandboxes[sim->sandbox_count];
    bool is_paused = source->journal.checkpoint != 0;

    if (sim->sandbox_count == SIM_SANDBOXES_MAX)
        return RELOCATION_REPORT__STATE__FAILED;

    *copy = *source;
    copy->node = node;
    copy->gives_up = copy->clearance_until_usec = 0;
    copy->journal = (Journal){
        .phase = is_paused ? PHASE_PAUSED : PHASE_STOPPED,
        .has_disk = true,
        .transit = order->id,
        .boot = source->journal.boot,
        .checkpoint = source->journal.checkpoint,
        .ended_move = source->journal.ended_move,
    };
    if (spec_from_message(order->spec, &copy->journal.spec, NULL) < 0)
        sim_fail(sim, "the coordinator sent a bad spec");

    copy->journal.spec.goal = is_paused ? GOAL_PAUSED : GOAL_STOPPED;
    copy->journal.spec.move = copy->journal.ended_move;
    copy->desired = copy->journal.spec;
    sim->sandbox_count++;
    sim->arrivals++;
    sim_trace(sim, "%s has arrived on node %zu", copy->desired.name, node);
    return RELOCATION_REPORT__STATE__ARRIVED;
}

static RelocationReport__State receive(Sim *sim, size_t node, const RelocationOrder *order, const SimSandbox *own) {
    size_t peer = (size_t)(order->peer[0] - '0');
    const SimSandbox *source = find_copy(sim, order->spec->id, peer);

    if (own && MAX(own->journal.transit, own->journal.spec.relocation) == order->id)
        return RELOCATION_REPORT__STATE__ARRIVED;
    if (own)
        return RELOCATION_REPORT__STATE__FAILED;

    if (source && source->gives_up == order->id && source->journal.transit == order->id &&
        sim->now >= sim->nodes[peer].cut_off_until_usec)
        return arrive(sim, node, order, source);
    return RELOCATION_REPORT__STATE__READY;
}

static RelocationReport__State send_disk(const RelocationOrder *order, SimSandbox *own) {
    if (!own || !own->journal.has_disk)
        return RELOCATION_REPORT__STATE__FAILED;

    if (order->step == RELOCATION_ORDER__STEP__HAND_OVER)
        own->gives_up = order->id;
    return RELOCATION_REPORT__STATE__READY;
}

static RelocationReport__State discard(const RelocationOrder *order, SimSandbox *own) {
    if (!own || own->journal.transit != order->id || own->desired.relocation >= order->id)
        return RELOCATION_REPORT__STATE__DISCARDED;

    own->discards = order->id;
    if (own->journal.phase != PHASE_REMOVED)
        return RELOCATION_REPORT__STATE__BUSY;

    *own = (SimSandbox){0};
    return RELOCATION_REPORT__STATE__DISCARDED;
}

void relocation_follow_order(Sim *sim, size_t node, const RelocationOrder *order) {
    SimSandbox *own = find_copy(sim, order->spec->id, node);
    RelocationReport report = RELOCATION_REPORT__INIT;
    ToCoordinator message = TO_COORDINATOR__INIT;

    if (order->step == RELOCATION_ORDER__STEP__RECEIVE)
        report.state = receive(sim, node, order, own);
    else if (order->step == RELOCATION_ORDER__STEP__DISCARD)
        report.state = discard(order, own);
    else
        report.state = send_disk(order, own);

    report.id = order->id;
    report.sandbox = order->spec->id;
    message.relocation = &report;
    link_send(sim, node, false, &message);
}
