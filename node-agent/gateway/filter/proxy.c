#include "node-agent/gateway/filter/proxy.h"

#include <linux/netfilter_ipv4.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/guest-network.h"
#include "lib/policy/greeting.h"
#include "node-agent/gateway/filter/flow.h"
#include "node-agent/gateway/filter/inspector.h"
#include "node-agent/gateway/filter/loan.h"
#include "node-agent/gateway/filter/parent-proxy.h"
#include "node-agent/gateway/filter/stand-ins.h"
#include "node-agent/gateway/filter/tally.h"
#include "node-agent/gateway/filter/upstream.h"
#include "node-agent/gateway/handoff.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define SSH_GREETING "SSH-"

/* Well within the time after which a NAT forgets a silent connection. */
#define KEEPALIVE_SECONDS 60

#define ACCEPTS_PER_TURN 16
#define STEP_TIMEOUT_USEC (10 * USEC_PER_SEC)

/* As long as a web server waits. curl and git connect before they read their CAs, which is slow in a starved guest. */
#define GREETING_TIMEOUT_USEC USEC_PER_MINUTE

#define WRONG_NAME "its SNI or Host is not the name that it looked up"
#define UNMAPPED "its address stands for no allowed name"

typedef enum Stage {
    GREETING,
    RESOLVING,
    DIALLING,
    TUNNELLING, /* until the company's proxy has answered */
    RELAYING,
    LENT, /* to the broker; see handoff.h */
} Stage;

typedef struct Connection {
    LIST_ENTRY(Connection) link;
    FilteredSandbox *sandbox;
    Stage stage;
    usec_t deadline_usec;

    uint32_t dialled; /* by the guest */
    uint16_t port;
    const char *name; /* NULL if that was no stand-in for one */
    bool has_wrong_name;
    Ruling ruling;
    bool is_tallied;

    Lookup lookup;
    Addresses addresses;
    size_t first_address, next_address; /* around those that may be in use */

    bool is_proxied; /* `server` is the company's proxy */

    Side guest, server;
    Flow up, down;
    Loan loan;
    bool is_kept_alive;
    Inspector inspector;
} Connection;

static char peeked[GREETING_SIZE_MAX];

static void tally(Connection *connection, const char *name) {
    Ip dialled = ip_from_v4(connection->dialled);
    Loan lent = connection->stage == LENT ? loan_count(&connection->loan, connection->guest.fd) : (Loan){0};
    Amounts amounts = {.count = !TAKE_VALUE(connection->is_tallied, true),
                       .bytes_sent = TAKE_VALUE(connection->up.moved, 0) + lent.up,
                       .bytes_received = TAKE_VALUE(connection->down.moved, 0) + lent.down};

    if (amounts.count + amounts.bytes_sent + amounts.bytes_received > 0)
        tally_add(connection->sandbox, name ? name : FORMAT_IP(&dialled), connection->port, connection->ruling,
                  amounts);
}

/* Unless the end was orderly, both sides are reset, so that neither takes a cut stream for a whole one. */
static void close_connection(Connection *connection, bool is_orderly) {
    void (*close_socket)(int *) = is_orderly ? closep : socket_reset;

    tally(connection, connection->name);
    if (connection->stage == LENT && !is_orderly)
        loan_cut(connection->guest.fd);

    upstream_cancel(&connection->lookup);
    flow_done(&connection->up);
    flow_done(&connection->down);
    close_socket(&connection->guest.fd);
    close_socket(&connection->server.fd);

    LIST_REMOVE(connection, link);
    connection->sandbox->connection_count--;
    poller_retire(&connection->guest.handler);
    poller_retire(&connection->server.handler);
    poller_free_later(connection);
}

/* A plain HTTP client gets a page, unless a reply may be on its way. Its request is read first: closing a socket
 * with bytes unread resets it. */
static void refuse_connection(Connection *connection, const char *status, const char *host, const char *reason) {
    bool gets_page = connection->port == HTTP_PORT && connection->stage < RELAYING &&
                     recv(connection->guest.fd, peeked, sizeof(peeked), 0) > 0;
    _cleanup_free_ char *body = xasprintf("Refit did not connect this sandbox to %s, port %u.\nBecause: %s\n",
                                          text_or(host, "that address"), connection->port, reason);

    if (gets_page)
        dprintf(connection->guest.fd,
                "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nCache-Control: no-store\r\n"
                "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n%s",
                status, strlen(body), body);
    close_connection(connection, gets_page);
}

/* `host` is whom it asked for, where that is known. */
static void deny(Connection *connection, const char *host, const char *rule) {
    if (connection->stage >= RELAYING)
        tally(connection, connection->name);

    connection->ruling = (Ruling){.outcome = OUTCOME_DENIED, .rule = rule};
    connection->is_tallied = !host && connection->dialled == STAND_IN_DENIED;
    tally(connection, host);
    refuse_connection(connection, "403 Forbidden", host, rule);
}

/* Judges the connection by all that is known of it so far. `address` may be NULL. */
static Ruling judge(const Connection *connection, const Ip *address) {
    const Policy *policy = &connection->sandbox->policy;
    Ip dialled = ip_from_v4(connection->dialled);
    Ruling ruling;

    if (!connection->name)
        return IS_STAND_IN_RANGE(connection->dialled)
                   ? (Ruling){.outcome = OUTCOME_DENIED, .rule = UNMAPPED}
                   : policy_judge_address(policy, NULL, &dialled, upstream_is_own(&dialled), connection->port);

    ruling = policy_judge_name(policy, connection->name, connection->port);
    if (ruling.outcome == OUTCOME_ALLOWED && connection->has_wrong_name)
        ruling = policy_refuse(policy, WRONG_NAME);
    if (ruling.outcome == OUTCOME_DENIED || !address)
        return ruling;
    return policy_judge_address(policy, &ruling, address, upstream_is_own(address), connection->port);
}

static bool start_dialling(Connection *connection, const Ip *address, uint16_t port) {
    Address target;
    socklen_t size = ip_to_socket_address(address, port, &target);
    _cleanup_close_ int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* With a greeting waiting, the handshake's last packet can carry it. */
    if (connection->guest.may_read)
        setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){0}, sizeof(int));
    if (fd < 0 || (connect(fd, &target.any, size) < 0 && errno != EINPROGRESS))
        return false;

    connection->stage = DIALLING;
    connection->deadline_usec = poller_now() + STEP_TIMEOUT_USEC;
    connection->server.fd = TAKE_FD(fd);
    poller_watch(connection->server.fd, &connection->server.handler);
    return true;
}

static void refuse_for_proxy(Connection *connection) {
    refuse_connection(connection, "502 Bad Gateway", connection->name,
                      connection->stage == TUNNELLING ? "the node's HTTP proxy opened no tunnel to it"
                                                      : "the node's HTTP proxy cannot be reached");
}

static void dial_next(Connection *connection) {
    bool has_tried = connection->stage == DIALLING;
    const char *denial = NULL;

    if (connection->is_proxied) {
        refuse_for_proxy(connection);
        return;
    }

    closep(&connection->server.fd);
    while (connection->next_address < connection->addresses.count) {
        const Ip *address = &connection->addresses.items[connection->first_address = connection->next_address++];
        Ruling ruling = judge(connection, address);

        if (ruling.outcome == OUTCOME_DENIED) {
            denial = ruling.rule;
            continue;
        }

        has_tried = true;
        connection->ruling = ruling;
        if (start_dialling(connection, address, connection->port))
            return;
    }

    if (denial && !has_tried)
        deny(connection, connection->name, denial);
    else
        refuse_connection(connection, "502 Bad Gateway", connection->name,
                          has_tried ? "it did not answer" : "its name did not resolve");
}

static bool is_brokered(const Connection *connection) {
    char origin[HOST_NAME_SIZE + sizeof(":65535")];

    if (!connection->name || connection->sandbox->brokered.count == 0)
        return false;

    snprintf(origin, sizeof(origin), "%s:%u", connection->name, connection->port);
    return strings_contain(&connection->sandbox->brokered, origin);
}

/* Keeps only those that the policy allows. False, with nothing changed, if that is none. */
static bool narrow_addresses(Connection *connection) {
    Addresses allowed = {0};

    ARRAY_FOREACH(address, connection->addresses.items, connection->addresses.count)
        if (judge(connection, address).outcome != OUTCOME_DENIED)
            allowed.items[allowed.count++] = *address;
    if (allowed.count == 0)
        return false;

    connection->ruling = judge(connection, &allowed.items[0]);
    connection->addresses = allowed;
    connection->next_address = allowed.count;
    return true;
}

static void hand_to_broker(Connection *connection, const ProxyRoute *proxy) {
    Handoff handoff = {
        .sandbox = connection->sandbox->id,
        .port = connection->port,
        .addresses = connection->addresses,
        .proxy = *proxy,
    };
    bool lends = connection->sandbox->policy.bits_per_second == 0;
    int fd;

    STRING_COPY(handoff.name, connection->name);
    fd = handoff_send(&handoff, lends ? connection->guest.fd : -1);
    if (fd < 0) {
        close_connection(connection, false);
        return;
    }

    if (lends) {
        poller_watch_level(connection->guest.fd, &connection->guest.handler, 0);
        poller_retire(&connection->guest.handler);
    }

    connection->stage = lends ? LENT : RELAYING;
    connection->server.fd = fd;
    poller_watch(fd, &connection->server.handler);
}

static void on_proxy_resolved(Lookup *lookup, const Addresses *addresses) {
    Connection *connection = CONTAINER_OF(lookup, Connection, lookup);
    ProxyRoute route = parent_proxy_route(&addresses->items[0]);

    if (addresses->count > 0 && is_brokered(connection))
        hand_to_broker(connection, &route);
    else if (addresses->count == 0 || !start_dialling(connection, &route.address, route.port))
        refuse_for_proxy(connection);
}

/* The proxy chooses among the addresses itself, so the policy must allow them all. */
static void go_through_proxy(Connection *connection) {
    ARRAY_FOREACH(address, connection->addresses.items, connection->addresses.count) {
        connection->ruling = judge(connection, address);
        if (connection->ruling.outcome == OUTCOME_DENIED) {
            deny(connection, connection->name, connection->ruling.rule);
            return;
        }
    }

    connection->is_proxied = true;
    connection->next_address = connection->addresses.count;
    connection->stage = RESOLVING;
    connection->deadline_usec = poller_now() + STEP_TIMEOUT_USEC;
    connection->lookup.done = on_proxy_resolved;
    upstream_look_up(parent_proxy_host(), &connection->lookup);
}

static void on_resolved(Lookup *lookup, const Addresses *addresses) {
    Connection *connection = CONTAINER_OF(lookup, Connection, lookup);

    connection->addresses = *addresses;
    if (parent_proxy_serves(connection->name, addresses))
        go_through_proxy(connection);
    else if (is_brokered(connection) && narrow_addresses(connection))
        hand_to_broker(connection, &(ProxyRoute){0});
    else
        dial_next(connection);
}

static void admit(Connection *connection, const char *asked_for) {
    const Policy *policy = &connection->sandbox->policy;

    connection->ruling = judge(connection, NULL);
    if (connection->dialled == STAND_IN_DENIED && asked_for) {
        Ruling by_name = policy_judge_name(policy, asked_for, connection->port);

        deny(connection, asked_for, by_name.outcome == OUTCOME_DENIED ? by_name.rule : UNMAPPED);
    } else if (connection->ruling.outcome == OUTCOME_DENIED)
        deny(connection, connection->name, connection->ruling.rule);
    else if (connection->name) {
        connection->stage = RESOLVING;
        connection->deadline_usec = poller_now() + STEP_TIMEOUT_USEC;
        upstream_look_up(connection->name, &connection->lookup);
    } else
        on_resolved(&connection->lookup, &(Addresses){.items = {ip_from_v4(connection->dialled)}, .count = 1});
}

/* SSH names no host, and no server of many sites takes it for TLS. Git hosts offer it on this port. */
static bool may_speak_ssh(const Connection *connection) {
    return connection->name && policy_names_port(&connection->sandbox->policy, connection->name, connection->port);
}

/* For TLS, only the head's host is filled in. */
static int parse_greeting(Connection *connection, HttpHead *head) {
    int size = side_peek(&connection->guest, peeked, sizeof(peeked));

    if (size < 0)
        return size;
    if (connection->port == HTTPS_PORT && may_speak_ssh(connection) &&
        memcmp(peeked, SSH_GREETING, MIN((size_t)size, strlen(SSH_GREETING))) == 0) {
        STRING_COPY(head->host, connection->name);
        return size < (int)strlen(SSH_GREETING) ? -EAGAIN : 0;
    }
    if (connection->port == HTTPS_PORT)
        return client_hello_read((const uint8_t *)peeked, (size_t)size, head->host);
    return http_head_read(peeked, (size_t)size, head);
}

static void read_greeting(Connection *connection) {
    static HttpHead head;
    int r = parse_greeting(connection, &head);

    if (side_settle_wait(&connection->guest, r) == -EAGAIN)
        return;

    connection->has_wrong_name = r < 0 || !streq(head.host, text_or(connection->name, ""));
    if (connection->port == HTTP_PORT && !connection->has_wrong_name)
        inspector_start(&connection->inspector, &head);
    admit(connection, r < 0 ? NULL : head.host);
}

static int pass_request_line(Connection *connection) {
    int size = parent_proxy_pass_request_line(connection->guest.fd, connection->server.fd, connection->name);

    if (size < 0)
        return -ECONNABORTED;

    connection->up.cleared -= (uint64_t)size;
    connection->up.moved += (uint64_t)size;
    return 0;
}

static int inspect_proxys_reply(Connection *connection) {
    int r = side_settle_wait(&connection->server,
                             parent_proxy_check_reply(connection->server.fd, &connection->down.cleared));

    return r == -EAGAIN ? 0 : r;
}

static void relay(Connection *connection) {
    int r;

    if (connection->down.cleared == 0 && connection->server.may_read && inspect_proxys_reply(connection) < 0) {
        close_connection(connection, false);
        return;
    }

    r = inspector_advance(&connection->inspector, connection->name);
    if (r == -EBADMSG && (!connection->sandbox->policy.audits || connection->inspector.has_no_tunnel)) {
        deny(connection, connection->name, WRONG_NAME);
        return;
    }
    if (r == -EBADMSG) {
        connection->has_wrong_name = true;
        tally_add(connection->sandbox, connection->name, connection->port,
                  (Ruling){.outcome = OUTCOME_AUDITED, .rule = WRONG_NAME}, (Amounts){.count = 1});
        inspector_stop(&connection->inspector);
        r = 0;
    }

    if (r < 0 || flow_pump(&connection->up) < 0 || flow_pump(&connection->down) < 0)
        close_connection(connection, false);
    else if (connection->guest.is_read_out && connection->server.is_read_out)
        close_connection(connection, true);
    else if (connection->inspector.has_no_tunnel &&
             ((!connection->guest.is_read_out && inspector_is_due(&connection->inspector)) ||
              (connection->down.cleared == 0 && connection->server.may_read)))
        poller_ask_turn(&connection->guest.handler, 0);
}

static void on_guest(Handler *handler, uint32_t events) {
    Connection *connection = CONTAINER_OF(handler, Connection, guest.handler);

    /* A guest that had finished sending is read no more, so only the event shows that it has gone. */
    side_note_events(&connection->guest, events);
    if (events & EPOLLERR && connection->guest.is_read_out)
        close_connection(connection, true);
    else if (connection->stage == RELAYING)
        relay(connection);
    else if (events & EPOLLERR)
        close_connection(connection, false);
    else if (connection->stage == GREETING && connection->guest.may_read)
        read_greeting(connection);
}

static int greet_proxy(Connection *connection) {
    Ip dialled = ip_from_v4(connection->dialled);

    connection->inspector.has_no_tunnel = connection->inspector.expecting != EXPECT_ANYTHING;
    connection->stage = connection->inspector.has_no_tunnel ? RELAYING : TUNNELLING;
    if (connection->inspector.has_no_tunnel) {
        connection->down.cleared = 0;
        return pass_request_line(connection);
    }
    return parent_proxy_ask_tunnel(connection->server.fd, text_or(connection->name, FORMAT_IP(&dialled)),
                                   connection->port);
}

static int await_tunnel(Connection *connection) {
    int r = side_settle_wait(&connection->server, parent_proxy_read_tunnel(connection->server.fd));

    if (r == 0)
        connection->stage = RELAYING;
    return r == -EAGAIN ? 0 : r;
}

static int finish_dialling(Connection *connection) {
    if (connection->stage == TUNNELLING && connection->server.may_read)
        return await_tunnel(connection);
    if (connection->stage != DIALLING || !connection->server.may_write)
        return 0;
    if (connection->is_proxied)
        return greet_proxy(connection);

    connection->stage = RELAYING;
    return 0;
}

static void on_server(Handler *handler, uint32_t events) {
    Connection *connection = CONTAINER_OF(handler, Connection, server.handler);

    if (connection->stage == DIALLING && events & EPOLLERR) {
        dial_next(connection);
        return;
    }

    side_note_events(&connection->server, events);
    if (connection->stage == LENT && connection->server.has_hung_up)
        close_connection(connection, true);
    else if (finish_dialling(connection) < 0)
        refuse_for_proxy(connection);
    else if (connection->stage == RELAYING)
        relay(connection);
}

static void open_connection(FilteredSandbox *sandbox, int fd) {
    Connection *connection = new0(Connection);
    struct sockaddr_in dialled = {0};
    bool is_web;

    getsockopt(fd, IPPROTO_IP, SO_ORIGINAL_DST, &dialled, &(socklen_t){sizeof(dialled)});
    *connection = (Connection){
        .sandbox = sandbox,
        .deadline_usec = poller_now() + GREETING_TIMEOUT_USEC,
        .dialled = dialled.sin_port != 0 ? ntohl(dialled.sin_addr.s_addr) : GATEWAY_ADDRESS,
        .port = dialled.sin_port != 0 ? ntohs(dialled.sin_port) : GATEWAY_PROXY_PORT,
        .ruling = {.outcome = OUTCOME_DENIED, .rule = "it sent no SNI or Host"},
        .lookup = {.done = on_resolved},
        .inspector = {.up = &connection->up},
        .guest = {.handler = {.act = on_guest}, .fd = fd},
        .server = {.handler = {.act = on_server}, .fd = -1},
        .up =
            {
                .from = &connection->guest,
                .to = &connection->server,
                .bucket = &sandbox->upload,
                .cleared = UINT64_MAX,
            },
        .down =
            {
                .from = &connection->server,
                .to = &connection->guest,
                .bucket = &sandbox->download,
                .cleared = UINT64_MAX,
            },
    };
    connection->name = stand_in_name(sandbox, connection->dialled);
    LIST_INSERT_HEAD(&sandbox->connections, connection, link);

    if (++sandbox->connection_count > sandbox->policy.connections) {
        deny(connection, connection->name, "the sandbox is at its limit of open connections");
        return;
    }

    /* A connection to an allowed address needs no greeting. For a denied one, the greeting is read only to say why. */
    poller_watch(fd, &connection->guest.handler);
    is_web = connection->port == HTTP_PORT || connection->port == HTTPS_PORT;
    if (!is_web || (!IS_STAND_IN_RANGE(connection->dialled) &&
                    (connection->port == HTTPS_PORT || judge(connection, NULL).outcome != OUTCOME_DENIED)))
        admit(connection, NULL);
}

void proxy_accept(Handler *handler, uint32_t events) {
    Listener *listener = CONTAINER_OF(handler, Listener, handler);

    for (int count = 0; count < ACCEPTS_PER_TURN && !handler->wants_turn; count++) {
        int fd = listener_accept(listener);

        if (fd < 0)
            return;
        open_connection(listener->sandbox, fd);
    }
    poller_ask_turn(handler, 0);
}

#define CONNECTION_FOREACH(connection, sandbox)                                   \
    for (Connection *connection = LIST_FIRST(&(sandbox)->connections), *next_one; \
         connection && (next_one = LIST_NEXT(connection, link), true); connection = next_one)

/* Most connections are over before their first tick, and so are spared these calls. */
static void keep_alive(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void proxy_tick(FilteredSandbox *sandbox) {
    CONNECTION_FOREACH(connection, sandbox) {
        if (connection->stage == RELAYING && !TAKE_VALUE(connection->is_kept_alive, true))
            keep_alive(connection->server.fd);

        if (connection->stage >= RELAYING)
            tally(connection, connection->name);
        else if (poller_now() > connection->deadline_usec && connection->stage == GREETING)
            close_connection(connection, false);
        else if (poller_now() > connection->deadline_usec)
            dial_next(connection);
    }
}

/* A ruling points into its policy. So each connection is tallied under the old policy, and then judged under the new
 * one. */
void proxy_set_policy(FilteredSandbox *sandbox, const char *text) {
    CONNECTION_FOREACH(connection, sandbox) {
        if (connection->stage != GREETING)
            tally(connection, connection->name);
    }

    filtered_sandbox_set_policy(sandbox, text);
    CONNECTION_FOREACH(connection, sandbox) {
        if (connection->stage == GREETING)
            continue;

        connection->ruling = judge(connection, NULL);
        for (size_t i = connection->first_address; i < connection->next_address; i++)
            if (i == connection->first_address || connection->ruling.outcome != OUTCOME_DENIED)
                connection->ruling = judge(connection, &connection->addresses.items[i]);
        if (connection->ruling.outcome == OUTCOME_DENIED)
            deny(connection, connection->name, connection->ruling.rule);
        else if (connection->stage == LENT && sandbox->policy.bits_per_second > 0)
            close_connection(connection, false);
    }
}

void proxy_close_all(FilteredSandbox *sandbox) {
    CONNECTION_FOREACH(connection, sandbox) {
        close_connection(connection, false);
    }
}
