/* refit-gateway: the filter, which is the guests' only way out. The agent hands it each running VM's sockets.
 *
 * It reads what hostile guests send, so it has a uid of its own, no privilege, no keys and few system calls. */

#include "lib/base/program.h"
#include "lib/base/seccomp.h"
#include "lib/base/text.h"
#include "node-agent/gateway/control.h"
#include "node-agent/gateway/filter/dns.h"
#include "node-agent/gateway/filter/parent-proxy.h"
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

static Map sandboxes;

static void start_listening(FilteredSandbox *sandbox, Listener *listener, int *fd, void (*act)(Handler *, uint32_t)) {
    *listener = (Listener){.handler = {.act = act}, .fd = TAKE_FD(*fd), .sandbox = sandbox};
    poller_watch(listener->fd, &listener->handler);
}

/* The watch is removed explicitly: closing the socket would not end it while the agent still has a copy. */
static void stop_listening(Listener *listener) {
    poller_watch_level(listener->fd, &listener->handler, 0);
    poller_retire(&listener->handler);
    closep(&listener->fd);
}

static void detach(FilteredSandbox *sandbox) {
    stop_listening(&sandbox->proxy);
    stop_listening(&sandbox->dns_udp);
    stop_listening(&sandbox->dns_tcp);
    proxy_close_all(sandbox);
    dns_drop_clients(sandbox, UINT64_MAX);

    tally_send(sandbox, GATEWAY_CONTROL_FD);
    tally_done(sandbox);
    stand_ins_done(sandbox);
    policy_done(&sandbox->policy);
    strings_done(&sandbox->brokered);
    poller_free_later(map_remove(&sandboxes, sandbox->id.hex));
}

static void set_brokered(FilteredSandbox *sandbox, const ToFilter *message) {
    strings_done(&sandbox->brokered);
    ARRAY_FOREACH(origin, message->brokered, message->n_brokered)
        strings_add(&sandbox->brokered, *origin);
}

static void attach(const ToFilter *message, Fds *fds) {
    FilteredSandbox *sandbox = new0(FilteredSandbox);

    STRING_COPY(sandbox->id.hex, message->sandbox);
    map_put(&sandboxes, sandbox->id.hex, sandbox);
    filtered_sandbox_set_policy(sandbox, message->text);
    set_brokered(sandbox, message);
    stand_ins_load(sandbox, TAKE_FD(fds->items[ATTACH_NAMES]));

    start_listening(sandbox, &sandbox->proxy, &fds->items[ATTACH_PROXY], proxy_accept);
    start_listening(sandbox, &sandbox->dns_udp, &fds->items[ATTACH_DNS_UDP], dns_serve_udp);
    start_listening(sandbox, &sandbox->dns_tcp, &fds->items[ATTACH_DNS_TCP], dns_serve_tcp);
}

/* The filter has no timer, and does its periodic work on each ping. It answers first, so that traffic reports cannot
 * fill the socket ahead of the answer. */
static void tick(bool collects) {
    gateway_send(GATEWAY_CONTROL_FD, &(FromFilter)FROM_FILTER__INIT, NULL);

    MAP_FOREACH(FilteredSandbox, sandbox, &sandboxes) {
        proxy_tick(sandbox);
        dns_drop_clients(sandbox, poller_now() - MIN(poller_now(), DNS_IDLE_USEC));
        if (collects)
            tally_send(sandbox, GATEWAY_CONTROL_FD);
    }
}

/* Called for the first message, before any byte from a guest has been read. */
static int confine(const char *resolvers, Error *error) {
    int r;

    program_hide_memory();
    r = upstream_start(resolvers, error);
    if (r < 0)
        return r;

    return seccomp_allow_only(allowed_calls, absent_calls, error);
}

static int handle_message(const void *received, Fds *fds, Error *error) {
    const ToFilter *message = received;
    FilteredSandbox *sandbox = map_get(&sandboxes, message->sandbox);

    if (sandbox && (message->verb == TO_FILTER__VERB__ATTACH || message->verb == TO_FILTER__VERB__DETACH))
        detach(sandbox);

    switch (message->verb) {
    case TO_FILTER__VERB__START:
        handoff_start(fds->count == 1 ? TAKE_FD(fds->items[0]) : -1);
        parent_proxy_start(message->proxy);
        return confine(message->text, error);
    case TO_FILTER__VERB__ATTACH:
        if (fds->count != ATTACH_FD_COUNT)
            return error_set(error, -EMFILE, "a sandbox came without its sockets");
        attach(message, fds);
        return 0;
    case TO_FILTER__VERB__SET_POLICY:
        if (sandbox) {
            set_brokered(sandbox, message);
            proxy_set_policy(sandbox, message->text);
        }
        return 0;
    case TO_FILTER__VERB__DETACH:
        return 0;
    default:
        tick(message->verb == TO_FILTER__VERB__COLLECT);
        return 0;
    }
}

static void on_control(Handler *handler, uint32_t events) {
    if (control_handle_one(&to_filter__descriptor, handle_message))
        poller_ask_turn(handler, 0);
}

int main(int argc, char **argv) {
    static Handler control = {.act = on_control};

    control_start(argc, FILTER_PROGRAM, "filters the sandboxes' traffic");
    poller_watch(GATEWAY_CONTROL_FD, &control);
    poller_run();
}
