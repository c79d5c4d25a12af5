#include "node-agent/net/network.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "node-agent/monitor/request.h"
#include "proto/message.h"
#include "proto/policy.h"

#define NETWORK_FOLDER "network"
#define SILENT_TICKS_MAX 10
#define PROBLEM_SHOWN_USEC (10 * USEC_PER_MINUTE)
#define CHECKS_PER_TICK 2

typedef struct Port {
    Id sandbox;
    char *policy;

    /* What the gateway has. */
    Id vm;
    bool has_policy;
    usec_t retry_usec;
} Port;

static char *port_path(const char *sandbox, const char *part) {
    return xasprintf(NETWORK_FOLDER "/%s.%s", sandbox, part);
}

static _printf_(2, 3) void complain(Network *network, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(network->problem.message, ERROR_MESSAGE_SIZE / 2, format, arguments);
    va_end(arguments);

    log_warning("%s", text_disarm(network->problem.message));
    network->problem_usec = now_monotonic();
    network->on_change(network->userdata);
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

static bool tell(Network *network, ToGateway__Verb verb, const char *sandbox, const char *text, const Fds *fds) {
    ToGateway message = TO_GATEWAY__INIT;
    int r;

    message.verb = verb;
    message.sandbox = (char *)sandbox;
    message.text = (char *)text;
    r = gateway_send(network->gateway_fd, &message, fds);
    if (r == -EAGAIN)
        watch_set_writable(&network->watch, true);
    return r >= 0;
}

static void lose_gateway(Network *network, const char *how) {
    watch_stop(&network->watch);
    closep(&network->gateway_fd);
    MAP_FOREACH(Port, port, &network->ports)
        *port = (Port){port->sandbox, port->policy};

    network->restart_usec =
        now_monotonic() + (network->failures > 0 ? backoff_usec(network->failures, USEC_PER_MINUTE) : 0);
    network->failures++;
    complain(network, "the gateway %s, which cut the sandboxes' connections; it is being restarted", how);
}

static void on_gateway(void *userdata) {
    _cleanup_message_ FromGateway *message = NULL;
    _cleanup_(fds_done) Fds unwanted = {0};
    Network *network = userdata;
    int r = gateway_receive(network->gateway_fd, &from_gateway__descriptor, &message, &unwanted);

    if (r == -EAGAIN) {
        watch_set_writable(&network->watch, false);
        network->on_change(network->userdata);
    } else if (r < 0)
        lose_gateway(network, "ended");
    else if (message->traffic && map_get(&network->ports, message->traffic->sandbox))
        network->on_traffic(message->traffic, network->userdata);
    else {
        network->silent_ticks = 0;
        network->failures = 0;
    }
}

static int start_gateway(Network *network, Error *error) {
    Fds fds = {0};
    int r = monitor_call(network->monitor_fd, &(MonitorRequest){.verb = MONITOR_START_GATEWAY, .vm = id_random()}, NULL,
                         NULL, &fds, error);

    if (r < 0)
        return r;

    network->gateway_fd = fds.items[0];
    network->silent_ticks = 0;
    watch_fd(&network->watch, network->event, network->gateway_fd, on_gateway, network);
    tell(network, TO_GATEWAY__VERB__SET_RESOLVERS, "", network->resolvers, NULL);
    network->on_change(network->userdata);
    return 0;
}

int network_start(Network *network, const Map *sandboxes, Error *error) {
    _cleanup_strings_ Vector names = {0};

    folder_list(NETWORK_FOLDER, &names, NULL);
    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *id = xstrndup(name, ID_LENGTH), *path = path_join(NETWORK_FOLDER, name);

        if (id_is_valid(id) && !map_get(sandboxes, id))
            unlink(path);
    }

    network->gateway_fd = -1;
    network->worker = worker_new(network->event, 1);
    return folder_prepare(NETWORK_FOLDER, error) ?: start_gateway(network, error);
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
    MonitorRequest request = {.verb = MONITOR_LISTEN};
    _cleanup_(fds_done) Fds fds = {0};
    Error error;
    int r;

    STRING_COPY(request.vm.hex, vm);
    r = monitor_call(network->monitor_fd, &request, NULL, NULL, &fds, &error);
    if (r >= 0 && (fds.items[fds.count++] = open(names, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        r = error_set(&error, -errno, "cannot open %s: %m", names);

    if (r >= 0 && tell(network, TO_GATEWAY__VERB__ATTACH, port->sandbox.hex, port->policy, &fds)) {
        port->vm = request.vm;
        port->has_policy = true;
    } else if (r < 0) {
        port->retry_usec = now_monotonic() + USEC_PER_SEC;
        if (r != -ESRCH && r != -EADDRINUSE)
            complain(network, "sandbox %s has no network: %s", port->sandbox.hex, error.message);
    }
}

void network_follow(Network *network, const char *sandbox, const char *vm) {
    Port *port = find_port(network, sandbox);

    if (network->gateway_fd < 0)
        return;

    if (!isempty(port->vm.hex) && !streq(port->vm.hex, vm) &&
        tell(network, TO_GATEWAY__VERB__DETACH, sandbox, "", NULL))
        port->vm = (Id){0};
    if (isempty(port->vm.hex) && !isempty(vm) && now_monotonic() >= port->retry_usec)
        attach(network, port, vm);
    if (!isempty(port->vm.hex) && !port->has_policy)
        port->has_policy = tell(network, TO_GATEWAY__VERB__SET_POLICY, sandbox, port->policy, NULL);
}

void network_forget(Network *network, const char *sandbox) {
    _cleanup_free_ Port *port = find_port(network, sandbox);

    network_follow(network, sandbox, "");
    save(network, port, NULL);
    map_remove(&network->ports, sandbox);
    free(port->policy);
}

static void check_rules(Network *network) {
    const Port *port = network->ports.entries[network->checked++ % network->ports.count].value;
    MonitorRequest request = {.verb = MONITOR_REPAIR_NETWORK, .vm = port->vm};
    Error error;
    int r = isempty(port->vm.hex) ? 0 : monitor_call(network->monitor_fd, &request, NULL, NULL, NULL, &error);

    if (r > 0)
        complain(network, "something else changed the nftables rules of sandbox %s; they are restored",
                 port->sandbox.hex);
    else if (r < 0 && r != -ESRCH)
        complain(network, "cannot check the nftables rules of sandbox %s: %s", port->sandbox.hex, error.message);
}

void network_tick(Network *network, bool traffic_is_wanted) {
    usec_t now = now_monotonic();
    Error error;

    if (now > network->problem_usec + PROBLEM_SHOWN_USEC)
        network->problem = (Error){0};
    for (size_t i = 0; i < MIN(network->ports.count, CHECKS_PER_TICK); i++)
        check_rules(network);

    /* One that hangs might go on under a policy that has been replaced. Starting another kills it. */
    if (network->gateway_fd >= 0 && ++network->silent_ticks > SILENT_TICKS_MAX)
        lose_gateway(network, "stopped answering");

    if (network->gateway_fd >= 0)
        tell(network, traffic_is_wanted ? TO_GATEWAY__VERB__COLLECT : TO_GATEWAY__VERB__PING, "", "", NULL);
    else if (now_monotonic() >= network->restart_usec && start_gateway(network, &error) < 0) {
        network->restart_usec = now + backoff_usec(network->failures++, USEC_PER_MINUTE);
        complain(network, "the sandboxes have no network: %s", error.message);
    }
}
