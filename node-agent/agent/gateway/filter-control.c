#include "node-agent/agent/gateway/filter-control.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"
#include "node-agent/agent/gateway/orphan-files.h"

#define NETWORK_FOLDER "network"
#define CHECKS_PER_TICK 2

typedef struct Port {
    Id sandbox;
    char *policy;
    Vector brokered;

    /* What the gateway has. */
    Id vm;
    bool has_policy;
    usec_t retry_usec;
} Port;

static char *port_path(const char *sandbox, const char *part) {
    return xasprintf(NETWORK_FOLDER "/%s.%s", sandbox, part);
}

/* A policy that cannot be read is none, and that allows nothing. */
static Port *find_port(Network *network, const char *sandbox) {
    Port *port = map_get(&network->ports, sandbox);

    if (!port) {
        _cleanup_free_ char *path = port_path(sandbox, "policy");

        port = new0(Port);
        STRING_COPY(port->sandbox.hex, sandbox);
        if (file_read_text(path, POLICY_SIZE_MAX, &port->policy, NULL) < 0)
            port->policy = xstrdup("");
        map_put(&network->ports, port->sandbox.hex, port);
    }
    return port;
}

static bool tell(Network *network, ToFilter__Verb verb, const Port *port, const Fds *fds) {
    ToFilter message = TO_FILTER__INIT;

    message.verb = verb;
    if (verb == TO_FILTER__VERB__START)
        message.text = (char *)network->resolvers;
    if (port) {
        message.sandbox = (char *)port->sandbox.hex;
        message.text = port->policy;
        message.brokered = (char **)port->brokered.items;
        message.n_brokered = port->brokered.count;
    }
    return child_send(&network->child, &message, fds);
}

static void on_room(void *owner) {
    Network *network = owner;

    network->on_change(network->userdata);
}

static void on_start(void *owner) {
    Network *network = owner;

    tell(network, TO_FILTER__VERB__START, NULL, &(Fds){{network->handoff_fd}, 1});
    on_room(network);
}

static void on_loss(void *owner) {
    Network *network = owner;

    MAP_FOREACH(Port, port, &network->ports)
        *port = (Port){port->sandbox, port->policy, port->brokered};
}

static bool on_message(const void *received, void *owner) {
    Traffic *traffic = ((const FromFilter *)received)->traffic;
    Network *network = owner;

    if (traffic && map_get(&network->ports, traffic->sandbox)) {
        traffic->span_usec = network->span_usec;
        network->on_traffic(traffic, network->userdata);
    }
    return !traffic;
}

int network_start(Network *network, const Map *sandboxes, Error *error) {
    static const ChildKind kind = {
        "gateway", ROOT_START_FILTER, &from_filter__descriptor, on_start, on_loss, on_room, on_message};

    remove_strays(NETWORK_FOLDER, sandboxes);
    network->worker = worker_new(network->child.event, 1);
    network->collected_usec = now_monotonic();
    network->child.kind = &kind;
    network->child.owner = network;
    return folder_prepare(NETWORK_FOLDER, error) ?: child_start(&network->child, error);
}

typedef struct Save {
    Id sandbox;
    char *policy; /* NULL to remove the sandbox's files */
} Save;

/* An older policy must not come back after a restart, so one that cannot be replaced is removed. */
static void run_save(void *job) {
    Save *save = job;
    _cleanup_free_ char *policy = port_path(save->sandbox.hex, "policy"),
                        *names = port_path(save->sandbox.hex, "names");

    if (isempty(save->policy) || file_write_text(policy, save->policy, 0600, NULL) < 0)
        path_remove(policy, NULL);
    if (!save->policy)
        path_remove(names, NULL);
    free(save->policy);
}

static void save(Network *network, const Port *port, char *policy) {
    worker_submit(network->worker, run_save, free, xmemdup(&(Save){port->sandbox, policy}, sizeof(Save)));
}

const char *network_policy(Network *network, const char *sandbox) {
    return find_port(network, sandbox)->policy;
}

void network_set_policy(Network *network, const char *sandbox, const char *text) {
    Port *port = find_port(network, sandbox);

    if (streq(port->policy, text))
        return;

    string_replace(&port->policy, text);
    port->has_policy = false;
    save(network, port, xstrdup(text));
}

static void attach(Network *network, Port *port, const char *vm) {
    _cleanup_free_ char *names = port_path(port->sandbox.hex, "names");
    RootRequest request = {.verb = ROOT_LISTEN};
    _cleanup_(fds_done) Fds fds = {0};
    Error error;
    int r;

    STRING_COPY(request.vm.hex, vm);
    r = root_call(network->child.root_fd, &request, NULL, NULL, &fds, &error);
    if (r >= 0 && (fds.items[fds.count++] = open(names, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        r = error_set(&error, -errno, "cannot open %s: %m", names);

    if (r >= 0 && tell(network, TO_FILTER__VERB__ATTACH, port, &fds)) {
        port->vm = request.vm;
        port->has_policy = true;
    } else if (r < 0) {
        port->retry_usec = now_monotonic() + USEC_PER_SEC;
        if (r != -ESRCH && r != -EADDRINUSE)
            child_complain(&network->child, "sandbox %s has no network: %s", port->sandbox.hex, error.message);
    }
}

static void set_brokered(Port *port, const Vector *brokered) {
    bool is_same = port->brokered.count == brokered->count;

    VECTOR_FOREACH(const char, origin, brokered)
        is_same = is_same && streq(origin, port->brokered.items[origin_index]);
    if (is_same)
        return;

    strings_done(&port->brokered);
    VECTOR_FOREACH(const char, origin, brokered)
        strings_add(&port->brokered, origin);
    port->has_policy = false;
}

void network_follow(Network *network, const char *sandbox, const char *vm, const Vector *brokered) {
    Port *port = find_port(network, sandbox);

    set_brokered(port, brokered);
    if (network->child.fd < 0)
        return;

    if (!isempty(port->vm.hex) && !streq(port->vm.hex, vm) && tell(network, TO_FILTER__VERB__DETACH, port, NULL))
        port->vm = (Id){0};
    if (isempty(port->vm.hex) && !isempty(vm) && now_monotonic() >= port->retry_usec)
        attach(network, port, vm);
    if (!isempty(port->vm.hex) && !port->has_policy)
        port->has_policy = tell(network, TO_FILTER__VERB__SET_POLICY, port, NULL);
}

void network_forget(Network *network, const char *sandbox) {
    _cleanup_free_ Port *port = find_port(network, sandbox);

    network_follow(network, sandbox, "", &(Vector){0});
    save(network, port, NULL);
    map_remove(&network->ports, sandbox);
    free(port->policy);
}

static void check_rules(Network *network) {
    const Port *port = network->ports.entries[network->checked++ % network->ports.count].value;
    RootRequest request = {.verb = ROOT_REPAIR_NETWORK, .vm = port->vm};
    Error error;
    int r = isempty(port->vm.hex) ? 0 : root_call(network->child.root_fd, &request, NULL, NULL, NULL, &error);

    if (r > 0)
        child_complain(&network->child, "something else changed the nftables rules of sandbox %s; they are restored",
                       port->sandbox.hex);
    else if (r < 0 && r != -ESRCH)
        child_complain(&network->child, "cannot check the nftables rules of sandbox %s: %s", port->sandbox.hex,
                       error.message);
}

void network_tick(Network *network, bool traffic_is_wanted) {
    usec_t now = now_monotonic();

    for (size_t i = 0; i < MIN(network->ports.count, CHECKS_PER_TICK); i++)
        check_rules(network);
    if (!child_tick(&network->child))
        return;

    if (traffic_is_wanted)
        network->span_usec = now - TAKE_VALUE(network->collected_usec, now);
    tell(network, traffic_is_wanted ? TO_FILTER__VERB__COLLECT : TO_FILTER__VERB__PING, NULL, NULL);
}
