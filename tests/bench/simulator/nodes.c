/* fleet-nodes URL TOKEN FIRST COUNT LINK
 *
 * Runs that many agents' links and reconcilers on one event loop. What lies below the reconciler is replaced when the
 * program is linked: see vmm.c and host.c. LINK is the coordinator's reply to a node that joins.
 *
 * After SIGUSR1 the guests are at work: on each node, now one spends, and now one is denied a connection. */
#include <signal.h>

#include "lib/base/program.h"
#include "node-agent/agent/uplink.h"
#include "tests/bench/simulator/host.h"
#include "tests/bench/simulator/simulator.h"

/* The tick looks after VMMs and gateways, and here there are none. */
#define TICK_USEC USEC_PER_MINUTE
#define WORK_USEC (10 * USEC_PER_SEC)

typedef struct SimulatedNode {
    Identity identity;
    Reconciler reconciler;
    Uplink uplink;
    Watch work;
} SimulatedNode;

static volatile sig_atomic_t are_guests_at_work;

static void start_work(int signal) {
    are_guests_at_work = true;
}

static Sandbox *pick_sandbox(const Reconciler *reconciler) {
    return reconciler->sandboxes.entries[arc4random_uniform((uint32_t)reconciler->sandboxes.count)].value;
}

static void work(void *userdata) {
    Reconciler *reconciler = userdata;
    Sandbox *spender;

    if (!are_guests_at_work || reconciler->sandboxes.count == 0)
        return;

    spender = pick_sandbox(reconciler);
    simulate_spending(spender->journal.spec.id.hex);
    reconciler_wake(reconciler, spender);
    simulate_denial(&reconciler->filter, pick_sandbox(reconciler)->journal.spec.id.hex);
}

static int start_node(sd_event *event, const Identity *fleet, uint64_t number, Error *error) {
    static const AgentConfig config = {
        .cpus = SIMULATED_CPUS,
        .host.memory_bytes = SIMULATED_MEMORY_MIB * MIB,
        .host.disk_bytes = 1024 * GIB,
        .host.accelerator = USE_EMULATION,
        .host.boot_timeout_usec = USEC_PER_MINUTE,
        .host.stop_timeout_usec = USEC_PER_MINUTE,
    };
    static Vector nodes;
    SimulatedNode *node = new0(SimulatedNode);
    Reconciler *reconciler = &node->reconciler;
    int r;

    vector_push(&nodes, node);
    node->identity = *fleet;
    node->identity.keys.secret = simulated_key(number);

    r = uplink_start(&node->uplink, event, &node->identity, reconciler, error);
    if (r < 0)
        return r;

    r = reconciler_start(reconciler, event, &config, -1, &node->identity.keys.api, &(Buffer){.data = "init", .size = 4},
                         error);
    if (r < 0)
        return r;

    reconciler->host.disk_worker = instant_worker(event);
    reconciler->tick.interval_usec = TICK_USEC;
    watch_arm(&reconciler->tick, arc4random_uniform(TICK_USEC));
    watch_every(&node->work, event, WORK_USEC, work, reconciler);
    watch_arm(&node->work, arc4random_uniform(WORK_USEC));
    return 0;
}

static int run(char **arguments, Error *error) {
    uint64_t first = number_argument(arguments[2]), count = number_argument(arguments[3]);
    _cleanup_json_ json_t *link = NULL;
    sd_event *event = loop_new();
    Identity fleet = {.rounds = ROUNDS__INIT};
    int r;

    r = api_client_init(&fleet.keys.api, arguments[0], arguments[1]);
    if (r < 0)
        return r;

    r = json_parse("the link", arguments[4], strlen(arguments[4]), &link, error);
    if (r < 0)
        return r;

    STRING_COPY(fleet.fleet.hex, json_text_at(link, "fleet"));
    r = identity_read_link(&fleet, link, error);
    if (r < 0)
        return r;

    for (uint64_t number = first; number < first + count; number++) {
        r = start_node(event, &fleet, number, error);
        if (r < 0)
            return r;
    }
    loop_run(event);
}

int main(int argc, char **argv) {
    Error error = {0};

    program_start();
    signal(SIGUSR1, start_work);
    if (argc != 6)
        give_up("usage: fleet-nodes URL TOKEN FIRST COUNT LINK");
    return program_finish(run(argv + 1, &error), &error);
}
