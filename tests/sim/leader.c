#include "tests/sim/leader.h"

#include "coordinator/fleet/expiry.h"
#include "coordinator/fleet/node-reports.h"
#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/spec.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/rollout/slots.h"
#include "lib/base/text.h"
#include "tests/shortcuts.h"

#define CALENDAR_USEC (20000 * USEC_PER_DAY)

Clock leader_clock(const Leader *leader) {
    return (Clock){.realtime = CALENDAR_USEC + leader->sim.now + (usec_t)leader->calendar_offset_usec,
                   .monotonic = leader->sim.now};
}

bool leader_is_up(const Leader *leader) {
    return leader->sim.now >= leader->down_until_usec;
}

static void observe(Change change, RecordKind kind, void *record, void *userdata) {
    Leader *leader = userdata;
    const Rollout *rollout = record;

    if (kind == RECORD_SANDBOX)
        census_count(&leader->census, record, change == CHANGE_DELETED);
    if (kind == RECORD_ROLLOUT)
        sim_trace(&leader->sim, "rollout %" PRIu64 " is %s, with %" PRIu64 " failures: %s", rollout->id,
                  rollout_state_names[rollout->state], rollout->failures, rollout->detail);
}

static Clock read_clock(void *userdata) {
    return leader_clock(userdata);
}

static void empty_memory(Leader *leader) {
    leader->fleet = (Fleet){.observer = observe, .clock = read_clock, .userdata = leader};
    leader->census = (Census){.fleet = &leader->fleet, .reporting_labels = &leader->reporting_labels};
}

void leader_start(Leader *leader) {
    Image *image = record_new(RECORD_IMAGE);
    Sim *sim = &leader->sim;

    leader->admin = caller_system("operator");

    empty_memory(leader);
    ARRAY_FOREACH(digest, sim->kernels, SIM_KERNELS) {
        Kernel *kernel = record_new(RECORD_KERNEL);

        string_replace(&kernel->digest, digest->hex);
        fleet_add(&leader->fleet, RECORD_KERNEL, kernel);
    }

    string_replace(&image->name, DEFAULT_IMAGE);
    string_replace(&image->digest, sim->kernels[0].hex);
    fleet_add(&leader->fleet, RECORD_IMAGE, image);
    fleet_add(&leader->fleet, RECORD_IDENTITY, record_new(RECORD_IDENTITY));
    channel_create(&leader->fleet, &leader->admin, DEFAULT_CHANNEL, sim->kernels[0].hex, &(Channel *){NULL}, NULL);

    for (size_t i = 0; i < sim->node_count; i++) {
        const char name[] = {(char)('0' + i), '\0'};

        add_joined_node(&leader->fleet, name, name, name);
    }
}

static void take_message(Sim *sim, const Message *message) {
    _cleanup_message_ ToCoordinator *contents = NULL;
    Leader *leader = (Leader *)sim;
    Node *node = leader->fleet.nodes.entries[message->node].value;
    Error error;

    if (!leader_is_up(leader) || message->number <= leader->sequences[message->node])
        return;

    contents = message_unpack(&to_coordinator__descriptor, message->bytes.data, message->bytes.size);
    leader->sequences[message->node] = message->number;
    if (contents->relocation) {
        relocations_take_report(&leader->fleet, node, contents->relocation);
        return;
    }

    node->clock_usec = contents->clock_usec;
    node->heard_usec = sim->now;
    if (node_take_report(&leader->fleet, node, contents->report, leader_clock(leader).realtime, &error) < 0)
        sim_fail(sim, "a report was refused: %s", error.message);
}

static void send_orders(Leader *leader, size_t index) {
    const Node *node = leader->fleet.nodes.entries[index].value;
    _cleanup_vector_ Vector cleared = slots_list_cleared(node);
    SandboxSpec specs[SIM_SANDBOXES_MAX], *list[SIM_SANDBOXES_MAX];
    Clearance clearance = CLEARANCE__INIT;
    Desired desired = DESIRED__INIT;
    ToNode message = TO_NODE__INIT;

    MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes) {
        specs[sandbox_index] = sandbox_spec(sandbox);
        list[desired.n_sandboxes++] = &specs[sandbox_index];
    }

    desired.sandboxes = list;
    clearance.sandboxes = (char **)cleared.items;
    clearance.n_sandboxes = cleared.count;
    clearance.until_usec = node->clock_usec + CLEARANCE_USEC;
    message.desired = &desired;
    message.clearance = &clearance;
    if (node->report)
        link_send(&leader->sim, index, true, &message);
}

static void send_relocation_order(Leader *leader, const Relocation *relocation, const Node *node,
                                  RelocationOrder__Step step, SandboxSpec *spec) {
    RelocationOrder order = RELOCATION_ORDER__INIT;
    ToNode message = TO_NODE__INIT;

    order.id = relocation->number;
    order.step = step;
    order.spec = spec;
    order.peer = relocation->source_name;
    message.relocation = &order;
    link_send(&leader->sim, (size_t)(node->name[0] - '0'), true, &message);
}

static void send_relocation_orders(Leader *leader, const Relocation *relocation) {
    const Sandbox *sandbox = map_get(&leader->fleet.sandboxes, relocation->sandbox);
    SandboxSpec spec = sandbox ? sandbox_spec(sandbox) : (SandboxSpec)SANDBOX_SPEC__INIT;
    bool hands_over = relocation->stage == RELOCATION_HANDING_OVER;

    spec.id = relocation->sandbox;
    if (relocation->stage == RELOCATION_CLEARING)
        send_relocation_order(leader, relocation, relocation_leftover_node(relocation), RELOCATION_ORDER__STEP__DISCARD,
                              &spec);
    if (!sandbox || (relocation->stage != RELOCATION_COPYING && !hands_over))
        return;

    send_relocation_order(leader, relocation, relocation->target, RELOCATION_ORDER__STEP__RECEIVE, &spec);
    send_relocation_order(leader, relocation, relocation->source,
                          hands_over ? RELOCATION_ORDER__STEP__HAND_OVER : RELOCATION_ORDER__STEP__SEND, &spec);
}

void leader_step(Leader *leader) {
    Clock now = leader_clock(leader);

    link_deliver(&leader->sim, false, take_message);
    if (!leader_is_up(leader))
        return;

    sandboxes_expire(&leader->fleet, now.realtime);
    relocations_advance(&leader->fleet, now);
    rollouts_advance(&leader->fleet, now);
    census_record(&leader->census, now.realtime);
    for (size_t node = 0; node < leader->sim.node_count; node++)
        send_orders(leader, node);
    MAP_FOREACH(const Relocation, relocation, &leader->fleet.relocations)
        send_relocation_orders(leader, relocation);
}

static void reload(Fleet *fleet, RecordKind kind, const Map *records) {
    MAP_FOREACH(const void, record, records)
        fleet_index(fleet, kind, record_copy(kind, record), NULL);
}

void leader_crash(Leader *leader, usec_t duration) {
    Fleet old = leader->fleet, *fleet = &leader->fleet;

    sim_trace(&leader->sim, "the coordinator is down for %s", FORMAT_DURATION(duration));
    census_done(&leader->census);
    empty_memory(leader);
    leader->down_until_usec = leader->sim.now + duration;

    fleet->identity = TAKE_PTR(old.identity);
    reload(fleet, RECORD_NODE, &old.nodes);
    reload(fleet, RECORD_KERNEL, &old.kernels);
    reload(fleet, RECORD_REVOCATION, &old.revocations);
    reload(fleet, RECORD_IMAGE, &old.images);
    reload(fleet, RECORD_CHANNEL, &old.channels);
    reload(fleet, RECORD_PROFILE, &old.profiles);
    reload(fleet, RECORD_SANDBOX, &old.sandboxes);
    reload(fleet, RECORD_RELOCATION, &old.relocations);
    VECTOR_FOREACH(const Rollout, rollout, &old.rollouts)
        fleet_index(fleet, RECORD_ROLLOUT, record_copy(RECORD_ROLLOUT, rollout), NULL);
    fleet_done(&old);

    MAP_FOREACH(Node, node, &fleet->nodes) {
        node->heard_usec = leader->down_until_usec;
        leader->sequences[node_index] = leader->sim.sent;
    }
    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        census_count(&leader->census, sandbox, false);
}

void leader_done(Leader *leader) {
    census_done(&leader->census);
    fleet_done(&leader->fleet);
    link_done(&leader->sim);
}
