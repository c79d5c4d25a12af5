/* What an enrolled node sends its coordinator in the middle of a rollout: messages, each after two bytes of length. It
 * can change nothing of another node's, and no broken text of its is stored. The same bytes are then an agent's orders.
 */
#include <glib.h>

#include "coordinator/coverage/census.h"
#include "coordinator/fleet/node-reports.h"
#include "coordinator/fleet/placement.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/settings.h"
#include "coordinator/fleet/traffic.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/rollout/rollouts.h"
#include "lib/base/shared-text.h"
#include "node-agent/agent/sandbox/journal.h"
#include "tests/fuzz/target.h"
#include "tests/shortcuts.h"

/* seeds.py has these too. */
#define OLD_KERNEL "1111111111111111111111111111111111111111111111111111111111111111"
#define NEW_KERNEL "2222222222222222222222222222222222222222222222222222222222222222"
#define OWN_SANDBOX "aaaaaaaaaaaaaaaa"
#define OTHERS_SANDBOX "bbbbbbbbbbbbbbbb"

static Clock simulated_now;

static Clock read_clock(void *userdata) {
    return simulated_now;
}

static void observe(Change change, RecordKind kind, void *record, void *census) {
    for (const Attribute *attribute = record_types[kind]->attributes; attribute->name; attribute++)
        if (attribute->type == ATTRIBUTE_TEXT)
            promise(g_utf8_validate(*(char **)((char *)record + attribute->offset), -1, NULL));
    if (kind == RECORD_SANDBOX)
        census_count(census, record, change == CHANGE_DELETED);
}

static void add_kernel(Fleet *fleet, const char *digest) {
    Kernel *kernel = record_new(RECORD_KERNEL);

    string_replace(&kernel->digest, digest);
    fleet_add(fleet, RECORD_KERNEL, kernel);
}

static Node *add_node(Fleet *fleet, const char *name, const char *sandbox_id) {
    Node *node = add_joined_node(fleet, name, name, name);
    Sandbox *sandbox = record_new(RECORD_SANDBOX);

    STRING_COPY(sandbox->id, sandbox_id);
    string_replace(&sandbox->name, name);
    sandbox_place(sandbox, node);
    sandbox_set_labels(sandbox, "{}");
    sandbox_set_profile(
        fleet, sandbox,
        &(Profile){
            .owner = "", .channel = DEFAULT_CHANNEL, .image = "", .image_digest = "", .policy = "", .secrets = ""});
    shared_text_replace(&sandbox->reported.kernel, OLD_KERNEL);
    shared_text_replace(&sandbox->order.kernel, OLD_KERNEL);
    sandbox->order.goal = SANDBOX_SPEC__GOAL__RUNNING;
    sandbox->reported.state = SANDBOX_REPORT__STATE__RUNNING;
    sandbox->order.move = sandbox->reported.ended_move = 1;
    fleet_add(fleet, RECORD_SANDBOX, sandbox);
    return node;
}

static void start_rollout(Fleet *fleet, const Caller *caller) {
    Rollout *rollout = rollout_draft();

    string_replace(&rollout->to_kernel, NEW_KERNEL);
    promise(rollout_prepare(fleet, rollout, NULL) >= 0);
    promise(rollout_start(fleet, caller, rollout, NULL) >= 0);
}

static void take_as_coordinator(Fleet *fleet, Node *node, const uint8_t *data, size_t size, Clock now) {
    _cleanup_message_ ToCoordinator *message = message_unpack(&to_coordinator__descriptor, data, size);

    if (message && message->report)
        node_take_report(fleet, node, message->report, now.realtime, &(Error){0});
    if (message && message->traffic)
        traffic_take(fleet, node, message->traffic, true, now.realtime, &(Error){0});

    node->heard_usec = now.monotonic;
    rollouts_advance(fleet, now);
}

static void take_as_agent(const uint8_t *data, size_t size) {
    _cleanup_message_ ToNode *message = message_unpack(&to_node__descriptor, data, size);

    for (size_t i = 0; message && message->desired && i < message->desired->n_sandboxes; i++) {
        Spec spec;

        if (spec_from_message(message->desired->sandboxes[i], &spec, &(Error){0}) >= 0)
            promise(id_is_valid(spec.id.hex) && digest_is_valid(spec.image.hex) && digest_is_valid(spec.kernel.hex));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(fleet_done) Fleet fleet = {.observer = observe, .clock = read_clock, .denial_burst = 100};
    _cleanup_(census_done) Census census = {.fleet = &fleet, .reporting_labels = &(Vector){0}};
    Caller admin = caller_system("operator");
    const Sandbox *others;
    Node *node;

    simulated_now = (Clock){.realtime = 20000 * USEC_PER_DAY, .monotonic = USEC_PER_DAY};
    fleet.userdata = &census;
    fleet_add(&fleet, RECORD_IDENTITY, record_new(RECORD_IDENTITY));
    add_kernel(&fleet, OLD_KERNEL);
    add_kernel(&fleet, NEW_KERNEL);
    promise(channel_create(&fleet, &admin, DEFAULT_CHANNEL, OLD_KERNEL, &(Channel *){NULL}, NULL) >= 0);
    add_node(&fleet, "other", OTHERS_SANDBOX);
    node = add_node(&fleet, "own", OWN_SANDBOX);
    start_rollout(&fleet, &admin);

    for (size_t length; size >= 2; data += 2 + length, size -= 2 + length) {
        length = MIN((size_t)(data[0] << 8 | data[1]), size - 2);
        simulated_now.realtime += USEC_PER_MINUTE;
        simulated_now.monotonic += USEC_PER_MINUTE;
        take_as_coordinator(&fleet, node, data + 2, length, simulated_now);
        take_as_agent(data + 2, length);
        census_record(&census, simulated_now.realtime);
    }

    others = sorted_map_get(&fleet.sandboxes_by_name, "other");
    promise(others && others == map_get(&fleet.sandboxes, OTHERS_SANDBOX) &&
            streq(others->placement.node_name, "other"));
    promise(others->reported.state == SANDBOX_REPORT__STATE__RUNNING && streq(others->reported.kernel, OLD_KERNEL) &&
            others->order.move == 1);
    return 0;
}
