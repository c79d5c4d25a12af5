/* refit-gateway: the filter, which is the guests' only way out. The agent hands it each running VM's sockets.
 *
 * It reads what hostile guests send, so it has a uid of its own, no privilege, no keys and few system calls. */

#include "lib/base/program.h"
#include "lib/base/seccomp.h"
#include "lib/base/text.h"
#include "node-agent/gateway/control.h"
#include "node-agent/gateway/filter/dns.h"
#include "node-agent/gateway/filter/proxy.h"
#include "node-agent/gateway/filter/stand-ins.h"
#include "node-agent/gateway/filter/tally.h"
#include "node-agent/gateway/filter/upstream.h"
#include "node-agent/gateway/handoff.h"

#define DNS_IDLE_USEC (10 * USEC_PER_SEC)

/* clang-format off */
static const char *const allowed_calls[] = {
    "accept4", "bind", "connect", "epoll_create1", "epoll_ctl", "epoll_wait", "fcntl", "ftruncate", "getpeername",
    "getsockname", "getsockopt", "openat", "pipe2", "pread64", "recvfrom", "recvmmsg", "recvmsg", "sendmmsg", "sendmsg",
    "sendto", "setsockopt", "shutdown", "socket", "socketpair", "splice", NULL,
};
static const char *const absent_calls[] = {"ioctl", "readlink", "sysinfo", NULL};
/* clang-format on */

static Map tenants;

static void start_listening(Tenant *tenant, Listener *listener, int *fd, void (*act)(Actor *, uint32_t)) {
    *listener = (Listener){{act}, TAKE_FD(*fd), tenant};
    poller_watch(listener->fd, &listener->actor);
}

/* The agent may still hold the socket for a moment, and then closing it would not end the watch. */
static void stop_listening(Listener *listener) {
    poller_watch_level(listener->fd, &listener->actor, 0);
    poller_retire(&listener->actor);
    closep(&listener->fd);
}

static void detach(Tenant *tenant) {
    stop_listening(&tenant->proxy);
    stop_listening(&tenant->dns_udp);
    stop_listening(&tenant->dns_tcp);
    proxy_close_all(tenant);
    dns_drop_clients(tenant, UINT64_MAX);

    tally_send(tenant, GATEWAY_CONTROL_FD);
    tally_done(tenant);
    stand_ins_done(tenant);
    policy_done(&tenant->policy);
    strings_done(&tenant->brokered);
    poller_free_later(map_remove(&tenants, tenant->id.hex));
}

static void set_brokered(Tenant *tenant, const ToFilter *message) {
    strings_done(&tenant->brokered);
    ARRAY_FOREACH(origin, message->brokered, message->n_brokered)
        strings_add(&tenant->brokered, *origin);
}

static void attach(const ToFilter *message, Fds *fds) {
    Tenant *tenant = new0(Tenant);

    STRING_COPY(tenant->id.hex, message->sandbox);
    map_put(&tenants, tenant->id.hex, tenant);
    tenant_set_policy(tenant, message->text);
    set_brokered(tenant, message);
    stand_ins_load(tenant, TAKE_FD(fds->items[ATTACH_NAMES]));

    start_listening(tenant, &tenant->proxy, &fds->items[ATTACH_PROXY], proxy_accept);
    start_listening(tenant, &tenant->dns_udp, &fds->items[ATTACH_DNS_UDP], dns_serve_udp);
    start_listening(tenant, &tenant->dns_tcp, &fds->items[ATTACH_DNS_TCP], dns_serve_tcp);
}

/* The agent's ping is the gateway's clock. The answer goes first, so that much traffic cannot crowd it out. */
static void tick(bool collects) {
    gateway_send(GATEWAY_CONTROL_FD, &(FromFilter)FROM_FILTER__INIT, NULL);

    MAP_FOREACH(Tenant, tenant, &tenants) {
        proxy_tick(tenant);
        dns_drop_clients(tenant, poller_now() - MIN(poller_now(), DNS_IDLE_USEC));
        if (collects)
            tally_send(tenant, GATEWAY_CONTROL_FD);
    }
}

/* The first message. No guest's byte has been read before it. */
static int confine(const char *resolvers, Error *error) {
    program_hide_memory();
    return upstream_start(resolvers, error) ?: seccomp_allow_only(allowed_calls, absent_calls, error);
}

static int handle_message(const void *received, Fds *fds, Error *error) {
    const ToFilter *message = received;
    Tenant *tenant = map_get(&tenants, message->sandbox);

    if (tenant && (message->verb == TO_FILTER__VERB__ATTACH || message->verb == TO_FILTER__VERB__DETACH))
        detach(tenant);

    switch (message->verb) {
    case TO_FILTER__VERB__START:
        handoff_start(fds->count == 1 ? TAKE_FD(fds->items[0]) : -1);
        return confine(message->text, error);
    case TO_FILTER__VERB__ATTACH:
        if (fds->count != ATTACH_FD_COUNT)
            return error_set(error, -EMFILE, "a sandbox came without its sockets");
        attach(message, fds);
        return 0;
    case TO_FILTER__VERB__SET_POLICY:
        if (tenant) {
            set_brokered(tenant, message);
            proxy_set_policy(tenant, message->text);
        }
        return 0;
    case TO_FILTER__VERB__DETACH:
        return 0;
    default:
        tick(message->verb == TO_FILTER__VERB__COLLECT);
        return 0;
    }
}

static void on_control(Actor *actor, uint32_t events) {
    if (control_handle_one(&to_filter__descriptor, handle_message))
        poller_ask_turn(actor, 0);
}

int main(int argc, char **argv) {
    static Actor control = {on_control};

    control_start(argc, FILTER_PROGRAM, "filters the sandboxes' traffic");
    poller_watch(GATEWAY_CONTROL_FD, &control);
    poller_run();
}
