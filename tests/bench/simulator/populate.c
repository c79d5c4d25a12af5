/* fleet-populate DATABASE NODES SANDBOXES_EACH SECRET
 * fleet-populate DATABASE pause
 *
 * Enrols nodes in a stopped coordinator's fleet and places sandboxes on them, with the coordinator's own code. Through
 * the API, a million would take longer than the benchmark. A team's sandboxes are those of the tenant with its name,
 * where there is one. They then have a day to live.
 *
 * The second form orders every tenth sandbox of each node to pause. */
#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/node-reports.h"
#include "coordinator/fleet/orders.h"
#include "coordinator/store/database.h"
#include "coordinator/store/store.h"
#include "lib/base/base64.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "tests/bench/simulator/simulator.h"
#include "tests/shortcuts.h"

#define TEAMS 50

static void observe(Change change, RecordKind kind, void *record, void *store) {
    store_note(store, change, kind, record);
}

static int take_record(RecordKind kind, void *record, void *fleet, Error *error) {
    if (kind != RECORD_COHORT && kind != RECORD_SAMPLE)
        return fleet_index(fleet, kind, record, error);

    record_free(kind, record);
    return 0;
}

static int enrol(Fleet *fleet, uint64_t number, Vector *enrolled, Error *error) {
    LinkKey secret = simulated_key(number), public = link_key_public(&secret);
    _cleanup_free_ char *name = xasprintf("node-%" PRIu64, number), *key = base64_encode(&public, sizeof(public));
    Node *node = add_joined_node(fleet, name, key, digest_of(key, strlen(key)).hex);
    NodeReport about = NODE_REPORT__INIT;
    Report report = REPORT__INIT;

    about.cpus = SIMULATED_CPUS;
    about.memory_mib = SIMULATED_MEMORY_MIB;
    report.node = &about;
    vector_push(enrolled, node);
    return node_take_report(fleet, node, &report, fleet_now(fleet).realtime, error);
}

/* Each team has a token of its own, and sandboxes of three sizes. */
static int place(Fleet *fleet, const Node *node, char *secret, Error *error) {
    size_t number = fleet->sandboxes.count, team = number / 7 % TEAMS;
    _cleanup_free_ char *name = xasprintf("agent-task-%zu", number);
    _cleanup_free_ char *team_name = xasprintf("team-%zu", team);
    _cleanup_json_ json_t *labels = JSON_OBJECT({"team", json_text(team_name)});
    bool has_tenant = map_get(&fleet->tenants_by_name, team_name);
    SandboxRequest request = sandbox_request_defaults();
    Caller team_lead = caller_system("team");
    Sandbox *sandbox;

    snprintf(team_lead.owner.hex, sizeof(team_lead.owner.hex), "%016zx", team);
    request.name = name;
    request.labels = labels;
    request.machine.memory_mib = 256 << (number % 3);
    request.machine.disk_mib = 1024;
    request.secrets = (Vector){.items = (void **)&secret, .count = isempty(secret) ? 0 : 1};
    request.node = node->name;
    request.tenant = has_tenant ? team_name : NULL;
    request.lifetime_usec = has_tenant ? USEC_PER_DAY : 0;

    return sandbox_create(fleet, &team_lead, &request, &sandbox, error);
}

/* One on each node, as placement does. */
static int place_round(Fleet *fleet, Store *store, const Vector *enrolled, char *secret, Error *error) {
    VECTOR_FOREACH(const Node, node, enrolled) {
        int r = place(fleet, node, secret, error);

        if (r < 0)
            return r;
    }
    return store_commit(store, error);
}

/* It stands still, so that no node goes silent meanwhile. */
static Clock read_clock(void *userdata) {
    static Clock now;

    if (now.realtime == 0)
        now = clock_now();
    return now;
}

static int populate(Fleet *fleet, Store *store, char **arguments, Error *error) {
    uint64_t nodes = number_argument(arguments[0]), each = number_argument(arguments[1]);
    _cleanup_vector_ Vector enrolled = {0};
    int r;

    for (uint64_t number = 0; number < nodes; number++) {
        r = enrol(fleet, number, &enrolled, error);
        if (r < 0)
            return r;
    }

    for (uint64_t round = 0; round < each; round++) {
        r = place_round(fleet, store, &enrolled, arguments[2], error);
        if (r < 0)
            return r;
    }
    return store_commit(store, error);
}

static int pause_a_tenth(Fleet *fleet, Store *store, Error *error) {
    MAP_FOREACH(const Node, node, &fleet->nodes)
        for (size_t i = 9; i < node->sandboxes.count; i += 10) {
            order_pause(node->sandboxes.entries[i].value);
            fleet_save(fleet, RECORD_SANDBOX, node->sandboxes.entries[i].value);
        }
    return store_commit(store, error);
}

static int run(char **arguments, bool pauses, Error *error) {
    static Fleet fleet = {.clock = read_clock};
    _cleanup_(store_freep) Store *store = NULL;
    Database *database;
    int r;

    r = database_open(arguments[0], ACCESS_WRITE, &database, error);
    if (r < 0)
        return r;

    r = store_open(database, &store, error);
    if (r < 0)
        return r;

    r = store_load(store, take_record, &fleet, error);
    if (r < 0)
        return r;

    fleet.observer = observe;
    fleet.userdata = store;
    return pauses ? pause_a_tenth(&fleet, store, error) : populate(&fleet, store, arguments + 1, error);
}

int main(int argc, char **argv) {
    bool pauses = argc == 3 && streq(argv[2], "pause");
    Error error = {0};

    program_start();
    if (argc != 5 && !pauses)
        give_up("usage: fleet-populate DATABASE NODES SANDBOXES_EACH SECRET, or DATABASE pause");
    return program_finish(run(argv + 1, pauses, &error), &error);
}
