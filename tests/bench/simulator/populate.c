/* fleet-populate DATABASE NODES SANDBOXES_EACH SECRET
 *
 * Enrols nodes in a stopped coordinator's fleet and places sandboxes on them, with the coordinator's own code. Through
 * the API, a million would take longer than the benchmark. */
#include "coordinator/model/clock.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/store/store.h"
#include "lib/base/base64.h"
#include "lib/base/program.h"
#include "tests/bench/simulator/simulator.h"

#define TEAMS 50

static void observe(Change change, RecordKind kind, void *record, void *store) {
    store_note(store, change, kind, record);
}

static int take_record(RecordKind kind, void *record, void *fleet, Error *error) {
    return fleet_index(fleet, kind, record, error);
}

static int enrol(Fleet *fleet, uint64_t number, Clock now, Vector *enrolled, Error *error) {
    LinkKey secret = simulated_key(number), public = link_key_public(&secret);
    _cleanup_free_ char *name = xasprintf("node-%" PRIu64, number), *key = base64_encode(&public, sizeof(public));
    NodeReport about = NODE_REPORT__INIT;
    Report report = REPORT__INIT;
    Node *node;
    int r;

    about.cpus = SIMULATED_CPUS;
    about.memory_mib = SIMULATED_MEMORY_MIB;
    report.node = &about;
    r = node_join(fleet, &(Token){"id", .uses_left = 1}, name, key, digest_of(key, strlen(key)).hex, now, &node, error);
    if (r < 0)
        return r;

    vector_push(enrolled, node);
    return node_take_report(fleet, node, &report, now.realtime, error);
}

/* Each team has a token of its own, and sandboxes of three sizes. */
static int place(Fleet *fleet, const Node *node, const char *secret, Clock now, Error *error) {
    size_t number = fleet->sandboxes.count, team = number / 7 % TEAMS;
    _cleanup_free_ char *name = xasprintf("agent-task-%zu", number), *owner = xasprintf("%016zx", team),
                        *labels = xasprintf("{\"team\":\"team-%zu\"}", team);
    SandboxRequest request = {name, owner, DEFAULT_IMAGE, DEFAULT_CHANNEL, labels, 1, 256 << (number % 3), 1024};

    request.secrets = secret;
    request.node = node->name;
    return sandbox_create(fleet, &request, now, &(Sandbox *){NULL}, error);
}

static int populate(char **arguments, Error *error) {
    static Fleet fleet;
    _cleanup_vector_ Vector enrolled = {0};
    uint64_t nodes = number_argument(arguments[1]), each = number_argument(arguments[2]);
    Clock now = clock_now();
    Database *database;
    Store *store = NULL;
    int r;

    r = database_open(arguments[0], ACCESS_WRITE, &database, error);
    if (r >= 0)
        r = store_open(database, &store, error);
    if (r >= 0)
        r = store_load(store, take_record, &fleet, error);

    for (uint64_t number = 0; r >= 0 && number < nodes; number++)
        r = enrol(&fleet, number, now, &enrolled, error);
    fleet.observer = observe;
    fleet.userdata = store;
    VECTOR_FOREACH(Node, node, &enrolled)
        fleet_save(&fleet, RECORD_NODE, node);
    if (r >= 0)
        r = store_commit(store, error);

    /* One on each node in turn, as placement does. */
    for (uint64_t round = 0; r >= 0 && round < each; round++) {
        for (size_t i = 0; r >= 0 && i < enrolled.count; i++)
            r = place(&fleet, enrolled.items[i], arguments[3], now, error);
        if (r >= 0)
            r = store_commit(store, error);
    }
    store_free(store);
    return r;
}

int main(int argc, char **argv) {
    Error error = {0};

    program_start();
    if (argc != 5)
        give_up("usage: fleet-populate DATABASE NODES SANDBOXES_EACH SECRET");
    return program_finish(populate(argv + 1, &error), &error);
}
