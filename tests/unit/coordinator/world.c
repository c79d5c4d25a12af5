#include "tests/unit/coordinator/world.h"

#include "coordinator/access/tenants.h"
#include "coordinator/access/tokens.h"
#include "coordinator/fleet/creation.h"
#include "coordinator/fleet/node-reports.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/reports.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/usage.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/rollout/rollouts.h"
#include "lib/base/base64.h"
#include "lib/base/digest.h"
#include "tests/unit/test.h"

static void observe(Change change, RecordKind kind, void *record, void *userdata) {
    World *world = userdata;

    usage_note(&world->fleet, kind, record);
    if (kind == RECORD_USAGE)
        world->days[((const DailyUsage *)record)->day % ELEMENTSOF(world->days)] = ((const DailyUsage *)record)->usage;

    if (kind == RECORD_SANDBOX)
        census_count(&world->census, record, change == CHANGE_DELETED);
}

static Clock read_clock(void *userdata) {
    return ((World *)userdata)->now;
}

Kernel *world_add_kernel(World *world, const char *version) {
    Kernel *kernel = record_new(RECORD_KERNEL);

    string_replace(&kernel->digest, digest_of(version, strlen(version)).hex);
    string_replace(&kernel->version, version);
    string_replace(&kernel->release, version);
    fleet_add(&world->fleet, RECORD_KERNEL, kernel);
    return kernel;
}

Caller world_add_tenant(World *world, const char *name, Tenant **ret) {
    Caller runner = {.role = ROLE_RUNNER};

    assert_ok(tenant_add(&world->fleet, name, ret, &failure));
    STRING_COPY(runner.name, name);
    STRING_COPY(runner.owner.hex, (*ret)->id);
    return runner;
}

World *world_new(void) {
    World *world = new0(World);
    Image *image = record_new(RECORD_IMAGE);

    world->fleet = (Fleet){.observer = observe, .clock = read_clock, .userdata = world};
    world->census = (Census){.fleet = &world->fleet, .reporting_labels = &world->reporting_labels};
    world->now = (Clock){.realtime = given_time("2026-01-01"), .monotonic = USEC_PER_DAY};
    world->admin = caller_system("operator");
    world->owner = world_add_tenant(world, "owner", &world->tenant);
    for (QuotaKind kind = 0; kind < QUOTA_KIND_COUNT; kind++)
        world->tenant->quota.of[kind] = QUOTA_MAX;
    world->old = world_add_kernel(world, "6.1.1");
    world->new = world_add_kernel(world, "6.1.2");

    string_replace(&image->name, DEFAULT_IMAGE);
    fleet_add(&world->fleet, RECORD_IMAGE, image);
    fleet_add(&world->fleet, RECORD_IDENTITY, record_new(RECORD_IDENTITY));
    assert_ok(
        channel_create(&world->fleet, &world->admin, DEFAULT_CHANNEL, world->old->digest, &world->channel, &failure));
    return world;
}

void world_free(World *world) {
    census_done(&world->census);
    fleet_done(&world->fleet);
    free(world);
}

void world_report_kernel(World *world, Node *node, const Kernel *kernel, KernelReport__State state) {
    KernelReport staged = KERNEL_REPORT__INIT, old = KERNEL_REPORT__INIT, *kernels[] = {&staged, &old};
    NodeReport about = NODE_REPORT__INIT;
    Report report = REPORT__INIT;

    old.digest = world->old->digest;
    old.state = KERNEL_REPORT__STATE__READY;
    staged.digest = kernel->digest;
    staged.state = state;
    staged.error = state == KERNEL_REPORT__STATE__REFUSED ? "refused it" : "";
    about.cpus = node->cpus;
    about.memory_mib = node->memory_mib;
    about.kernels = kernels;
    about.n_kernels = ELEMENTSOF(kernels);
    report.node = &about;
    assert_ok(node_take_report(&world->fleet, node, &report, world->now.realtime, &failure));
}

Caller world_add_join_token(World *world, uint64_t uses) {
    TokenRequest request = {.name = "", .role = ROLE_JOIN, .lifetime_usec = USEC_PER_HOUR, .uses = uses};
    _cleanup_free_ char *text = NULL;
    Caller joiner;
    Token *token;

    assert_ok(token_create(&world->fleet, &world->admin, &(Pin){0}, &request, &token, &text, &failure));
    assert_ok(caller_authenticate(&world->fleet, text, false, &joiner, &failure));
    return joiner;
}

int world_join(World *world, const Caller *joiner, const char *name, const char *key, const char *hash, Node **ret) {
    _cleanup_free_ char *link_key = base64_encode(digest_of(key, strlen(key)).hex, 32);
    Digest token_hash = digest_of(hash, strlen(hash));

    return node_join(&world->fleet, joiner, name,
                     &(NodeCredentials){.link_key = link_key, .token_hash = token_hash.hex}, ret, &failure);
}

Node *world_add_node(World *world, const char *name, uint64_t cpus, uint64_t memory_mib) {
    Caller joiner = world_add_join_token(world, 1);
    Node *node = NULL;

    assert_ok(world_join(world, &joiner, name, name, name, &node));
    node->cpus = cpus;
    node->memory_mib = memory_mib;
    world_report_kernel(world, node, world->new, KERNEL_REPORT__STATE__READY);
    return node;
}

int world_create_sandbox(World *world, const char *name, uint64_t memory_mib, Sandbox **ret) {
    SandboxRequest request = sandbox_request_defaults();

    request.name = name;
    request.machine.memory_mib = memory_mib;
    return sandbox_create(&world->fleet, &world->owner, &request, ret, &failure);
}

void world_end_move(World *world, Sandbox *sandbox, const char *kernel, const char *move_error) {
    SandboxReport report = SANDBOX_REPORT__INIT;
    _cleanup_free_ char *digest = xstrdup(kernel);

    report.id = sandbox->id;
    report.state = SANDBOX_REPORT__STATE__RUNNING;
    report.move = sandbox->order.move;
    report.move_error = (char *)move_error;
    report.kernel = digest;
    sandbox_take_report(&world->fleet, sandbox, &report, world->now.realtime);
}

void world_report(World *world, Sandbox *sandbox, SandboxReport__State state, Health health) {
    _cleanup_free_ char *digest = xstrdup(state == SANDBOX_REPORT__STATE__RUNNING ? sandbox->reported.kernel : "");
    SandboxReport report = SANDBOX_REPORT__INIT;

    report.id = sandbox->id;
    report.state = state;
    report.health = health;
    report.move = sandbox->order.move;
    report.kernel = digest;
    sandbox_take_report(&world->fleet, sandbox, &report, world->now.realtime);
    rollouts_advance(&world->fleet, world->now);
}

void world_pass_time(World *world, usec_t duration, const Node *silent) {
    world->now.realtime += duration;
    world->now.monotonic += duration;
    MAP_FOREACH(Node, node, &world->fleet.nodes)
        if (node != silent)
            node->heard_usec = world->now.monotonic;

    rollouts_advance(&world->fleet, world->now);
    census_record(&world->census, world->now.realtime);
}
