#include "coordinator/link/listener.h"

#include "coordinator/link/inbox.h"
#include "coordinator/link/updates.h"

#define BACKLOG_CHECK_USEC (100 * USEC_PER_MSEC)
#define REOPEN_USEC (100 * USEC_PER_MSEC)

static void check_backlog(void *userdata) {
    Hub *hub = userdata;

    backlog_check(&hub->backlog, LINK_BACKLOG_MAX + hub->fleet->nodes_by_key.count * LINK_BACKLOG_PER_NODE);
}

static int open_port(Hub *hub, Error *error) {
    const Address *address = &hub->address;
    bool is_v6 = address->any.sa_family == AF_INET6;
    _cleanup_free_ char *endpoint = xasprintf(is_v6 ? "tcp://[%s]:%u" : "tcp://%s:%u", address->host, address->port);
    int r;

    r = zmq_socket_open(&hub->port, hub->event, ZMQ_ROUTER, inbox_take_message, hub, error);
    if (r < 0)
        return r;

    admission_guard(&hub->port);
    link_set_limits(&hub->port, TO_COORDINATOR_SIZE_MAX);
    zmq_socket_set_int(&hub->port, ZMQ_CURVE_SERVER, 1);
    zmq_socket_set(&hub->port, ZMQ_CURVE_SECRETKEY, &hub->secret_key, sizeof(LinkKey));
    zmq_socket_set_int(&hub->port, ZMQ_ROUTER_MANDATORY, 1);
    zmq_socket_set_int(&hub->port, ZMQ_BACKLOG, SOMAXCONN);
    zmq_socket_set_int(&hub->port, ZMQ_IPV6, is_v6);
    if (zmq_bind(hub->port.socket, endpoint) < 0)
        return error_set(error, -EIO, "cannot listen on %s, port %u: %s", address->host, address->port,
                         zmq_strerror(errno));
    return 0;
}

/* libzmq lets go of the port a moment after it is closed. */
static void reopen_port(void *userdata) {
    Hub *hub = userdata;

    zmq_socket_close(&hub->port);
    if (open_port(hub, NULL) < 0)
        watch_arm(&hub->reopening, REOPEN_USEC);
}

void listener_change_key(Hub *hub, const LinkKey *secret_key) {
    if (memcmp(&hub->secret_key, secret_key, sizeof(LinkKey)) != 0)
        watch_arm(&hub->reopening, REOPEN_USEC);
    hub->secret_key = *secret_key;
}

int listener_open(Hub *hub, sd_event *event, const Address *address, const LinkKey *secret_key, Error *error) {
    int r;

    hub->event = event;
    hub->address = *address;
    hub->secret_key = *secret_key;
    hub->backlog.port = address->port;
    watch_every(&hub->backlog_tick, event, BACKLOG_CHECK_USEC, check_backlog, hub);
    watch_timer(&hub->reopening, event, reopen_port, hub);
    r = admission_open(&hub->admission, event, hub->fleet, error);
    if (r < 0)
        return r;

    return open_port(hub, error);
}

void listener_start(Hub *hub) {
    updates_start(hub);
    MAP_FOREACH(Node, node, &hub->fleet->nodes) {
        node->heard_usec = now_monotonic();
        node->heartbeat_usec = inbox_choose_heartbeat(hub);
    }
}
