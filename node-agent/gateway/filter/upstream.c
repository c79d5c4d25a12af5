#include "node-agent/gateway/filter/upstream.h"

#include <ares.h>
#include <ifaddrs.h>
#include <poll.h>

#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"
#include "node-agent/gateway/poller.h"

#define NAMES_MAX 16384
#define TTL_MAX_SECONDS 60
#define TIMEOUT_MSEC 2000
#define TICK_USEC (250 * USEC_PER_MSEC)
#define SOCKETS_MAX 64

typedef struct Name {
    Addresses addresses;
    usec_t expires_usec;
    bool is_pending;
    Vector waiters;
    char text[];
} Name;

static ares_channel channel;
static Map names;
static size_t pending;
static struct pollfd sockets[SOCKETS_MAX]; /* a free one has no events */

/* c-ares has a socket or two for each server. They share one handler, which serves them all. */
static void serve(Handler *handler, uint32_t events) {
    for (int i = 0; events && i < SOCKETS_MAX; i++)
        if (sockets[i].events)
            ares_process_fd(channel, sockets[i].fd,
                            sockets[i].events & POLLOUT && events & EPOLLOUT ? sockets[i].fd : ARES_SOCKET_BAD);

    ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (pending > 0)
        poller_ask_turn(handler, TICK_USEC);
}

static Handler resolver = {.act = serve};

/* Level-triggered, because over TCP it reads only so much at a time. */
static void on_socket_state(void *userdata, ares_socket_t fd, int readable, int writable) {
    struct pollfd *place = NULL;

    ARRAY_FOREACH(socket, sockets, SOCKETS_MAX)
        if (socket->events ? socket->fd == fd : !place)
            place = socket;
    if (!place)
        return;

    *place = (struct pollfd){.fd = fd, .events = (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0))};
    poller_watch_level(fd, &resolver, (readable ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0));
}

int upstream_start(const char *resolvers, Error *error) {
    struct ares_options options = {
        .timeout = TIMEOUT_MSEC, .tries = 2, .sock_state_cb = on_socket_state, .flags = ARES_FLAG_NOSEARCH};
    int r;

    r = ares_init_options(&channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_DOMAINS |
                              ARES_OPT_SOCK_STATE_CB);
    if (r == ARES_SUCCESS && !isempty(resolvers))
        r = ares_set_servers_ports_csv(channel, resolvers);
    if (r != ARES_SUCCESS)
        return error_set(error, -EIO, "cannot set up the resolver: %s", ares_strerror(r));
    return 0;
}

static void add_family(Name *name, const struct ares_addrinfo *result, int family, size_t limit, int *ttl) {
    for (const struct ares_addrinfo_node *node = result ? result->nodes : NULL; node; node = node->ai_next)
        if (node->ai_family == family && name->addresses.count < limit) {
            ip_from_socket_address(node->ai_addr, &name->addresses.items[name->addresses.count++]);
            *ttl = MIN(*ttl, node->ai_ttl);
        }
}

/* Even a failure, or an answer with no time to live, is cached for a second, so that a busy guest cannot flood the
 * resolvers. */
static void on_answer(void *userdata, int status, int timeouts, struct ares_addrinfo *result) {
    Name *name = userdata;
    int ttl = TTL_MAX_SECONDS;

    name->addresses.count = 0;
    add_family(name, result, AF_INET, ADDRESSES_MAX - 1, &ttl);
    add_family(name, result, AF_INET6, ADDRESSES_MAX, &ttl);
    if (result)
        ares_freeaddrinfo(result);

    name->expires_usec = poller_now() + (usec_t)(name->addresses.count > 0 ? MAX(ttl, 1) : 1) * USEC_PER_SEC;
    while (name->waiters.count > 0) {
        Lookup *lookup = name->waiters.items[--name->waiters.count];

        lookup->name = NULL;
        lookup->done(lookup, &name->addresses);
    }

    vector_done(&name->waiters);
    name->is_pending = false;
    pending--;
}

static void forget_settled_names(void) {
    for (size_t i = names.count; i-- > 0;) {
        const Name *name = names.entries[i].value;

        if (!name->is_pending)
            free(map_remove(&names, name->text));
    }
}

void upstream_look_up(const char *text, Lookup *lookup) {
    Name *name = map_get(&names, text);

    if (endswith(text, DRILL_DOMAIN)) {
        lookup->done(lookup, &(Addresses){.items = {ip_from_v4(INADDR_LOOPBACK)}, .count = 1});
        return;
    }
    if (name && !name->is_pending && poller_now() < name->expires_usec) {
        lookup->done(lookup, &name->addresses);
        return;
    }

    if (!name) {
        if (names.count >= NAMES_MAX + pending)
            forget_settled_names();
        name = xcalloc(1, sizeof(Name) + strlen(text) + 1);
        map_put(&names, memcpy(name->text, text, strlen(text) + 1), name);
    }

    lookup->name = name;
    vector_push(&name->waiters, lookup);
    if (TAKE_VALUE(name->is_pending, true))
        return;

    pending++;
    poller_ask_turn(&resolver, TICK_USEC);
    ares_getaddrinfo(channel, name->text, NULL,
                     &(struct ares_addrinfo_hints){.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM}, on_answer,
                     name);
}

void upstream_cancel(Lookup *lookup) {
    if (lookup->name)
        vector_remove(&TAKE_PTR(lookup->name)->waiters, lookup);
}

/* If the list cannot be had, any address may be the host's. */
bool upstream_is_own(const Ip *ip) {
    static struct ifaddrs *own;
    static usec_t read_usec;
    Ip address;

    if (!own || poller_now() > read_usec + USEC_PER_SEC) {
        freeifaddrs(TAKE_PTR(own));
        read_usec = poller_now();
        if (getifaddrs(&own) < 0)
            return true;
    }

    for (const struct ifaddrs *each = own; each; each = each->ifa_next)
        if (ip_from_socket_address(each->ifa_addr, &address) && memcmp(&address, ip, sizeof(Ip)) == 0)
            return true;
    return false;
}
