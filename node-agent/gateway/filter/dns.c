#include "node-agent/gateway/filter/dns.h"

#include <arpa/nameser.h>
#include <resolv.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/guest-network.h"
#include "node-agent/gateway/filter/stand-ins.h"
#include "node-agent/gateway/filter/tally.h"
#include "node-agent/protocol/decoy.h"

#define BATCH_SIZE 64
#define RETRY_USEC (10 * USEC_PER_MSEC)

/* A stand-in never changes, so its time to live only decides how often a guest asks. A denial may be lifted. */
#define ALLOWED_TTL_SECONDS 300
#define DENIED_TTL_SECONDS 0

typedef struct __attribute__((packed)) AddressRecord {
    uint16_t name, type, class;
    uint32_t ttl;
    uint16_t size;
    uint32_t address;
} AddressRecord;

typedef union Packet {
    HEADER header;
    uint8_t bytes[QUERY_SIZE_MAX + sizeof(AddressRecord)];
} Packet;

/* 0 if there is none to give. */
static uint32_t choose_address(FilteredSandbox *sandbox, const char *name) {
    Ruling ruling = decoy_is_host(&sandbox->id, name) ? (Ruling){.outcome = OUTCOME_DENIED, .rule = DECOY_RULE}
                                                      : policy_judge_name(&sandbox->policy, name, ANY_PORT);
    uint32_t address = ruling.outcome == OUTCOME_DENIED ? STAND_IN_DENIED : stand_in_for(sandbox, name);

    if (address == 0)
        ruling = (Ruling){.outcome = OUTCOME_DENIED, .rule = "the sandbox has no stand-in address left"};
    if (ruling.outcome == OUTCOME_DENIED)
        tally_add(sandbox, name, ANY_PORT, ruling, (Amounts){.count = 1});
    return address;
}

static size_t finish(Packet *packet, unsigned code, size_t size, uint32_t address) {
    const HEADER *query = &packet->header;
    AddressRecord record = {
        .name = htons(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ),
        .type = htons(ns_t_a),
        .class = htons(ns_c_in),
        .ttl = htonl(address == STAND_IN_DENIED ? DENIED_TTL_SECONDS : ALLOWED_TTL_SECONDS),
        .size = htons(NS_INADDRSZ),
        .address = htonl(address),
    };

    packet->header = (HEADER){.id = query->id,
                              .opcode = query->opcode,
                              .rd = query->rd,
                              .qr = 1,
                              .aa = 1,
                              .ra = 1,
                              .rcode = code,
                              .qdcount = htons(size > NS_HFIXEDSZ),
                              .ancount = htons(address != 0)};
    memcpy(packet->bytes + size, &record, sizeof(record));
    return size + (address != 0 ? sizeof(record) : 0);
}

/* Turns a query into its reply, in place, and returns its size: 0 if there is none. Only A records are answered. */
static size_t answer(FilteredSandbox *sandbox, Packet *packet, size_t size) {
    const uint8_t *question = packet->bytes + NS_HFIXEDSZ;
    char text[NS_MAXDNAME], name[HOST_NAME_SIZE];
    uint32_t address;
    int length;

    if (size < NS_HFIXEDSZ || packet->header.qr)
        return 0;
    if (packet->header.opcode != ns_o_query)
        return finish(packet, ns_r_notimpl, NS_HFIXEDSZ, 0);

    length = ntohs(packet->header.qdcount) == 1
                 ? dn_expand(packet->bytes, packet->bytes + size, question, text, sizeof(text))
                 : -1;
    if (length < 0 || size < NS_HFIXEDSZ + (size_t)length + NS_QFIXEDSZ)
        return finish(packet, ns_r_formerr, NS_HFIXEDSZ, 0);

    size = NS_HFIXEDSZ + (size_t)length + NS_QFIXEDSZ;
    if (!host_name_normalise(text, strlen(text), name))
        return finish(packet, ns_r_nxdomain, size, 0);
    if (memcmp(question + length, (const uint8_t[]){0, ns_t_a, 0, ns_c_in}, NS_QFIXEDSZ) != 0)
        return finish(packet, ns_r_noerror, size, 0);

    address =
        streq(name, "localhost") || endswith(name, ".localhost") ? INADDR_LOOPBACK : choose_address(sandbox, name);
    return finish(packet, address != 0 ? ns_r_noerror : ns_r_servfail, size, address);
}

/* Queries over the rate wait in the socket, and the kernel drops them once that is full. */
void dns_serve_udp(Handler *handler, uint32_t events) {
    static Packet packets[BATCH_SIZE];
    static struct sockaddr_in senders[BATCH_SIZE];
    static struct iovec parts[BATCH_SIZE];
    static struct mmsghdr queries[BATCH_SIZE], replies[BATCH_SIZE];
    const Listener *listener = CONTAINER_OF(handler, Listener, handler);
    FilteredSandbox *sandbox = listener->sandbox;
    unsigned room, reply_count = 0;
    int count;

    if (handler->wants_turn || (events && !(events & EPOLLIN)))
        return;

    room = (unsigned)MIN(bucket_available(&sandbox->queries, poller_now()), BATCH_SIZE);
    for (unsigned i = 0; i < room; i++) {
        parts[i] = (struct iovec){.iov_base = &packets[i], .iov_len = QUERY_SIZE_MAX};
        queries[i].msg_hdr = (struct msghdr){
            .msg_name = &senders[i],
            .msg_namelen = sizeof(senders[i]),
            .msg_iov = &parts[i],
            .msg_iovlen = 1,
        };
    }

    count = room > 0 ? recvmmsg(listener->fd, queries, room, 0, NULL) : 0;
    for (int i = 0; i < count; i++) {
        parts[i].iov_len = answer(sandbox, &packets[i], queries[i].msg_len);
        if (parts[i].iov_len > 0)
            replies[reply_count++] = queries[i];
    }
    if (reply_count > 0)
        sendmmsg(listener->fd, replies, reply_count, 0);

    bucket_take(&sandbox->queries, (size_t)MAX(count, 0));
    if (count == (int)room)
        poller_ask_turn(handler, room == BATCH_SIZE ? 0 : RETRY_USEC);
}

typedef struct DnsClient {
    Handler handler;
    LIST_ENTRY(DnsClient) link;
    FilteredSandbox *sandbox;
    int fd;
    usec_t active_usec;
} DnsClient;

static void drop_client(DnsClient *client) {
    LIST_REMOVE(client, link);
    client->sandbox->connection_count--;
    closep(&client->fd);
    poller_retire(&client->handler);
    poller_free_later(client);
}

/* A query stays in the socket until it is whole. A client that does not read its replies is dropped. */
static void serve_client(Handler *handler, uint32_t events) {
    static struct {
        uint16_t padding, size;
        Packet packet;
    } frame;
    char *start = (char *)&frame + sizeof(frame.padding);
    DnsClient *client = CONTAINER_OF(handler, DnsClient, handler);
    ssize_t n = recv(client->fd, start, sizeof(frame.size) + QUERY_SIZE_MAX, MSG_PEEK);
    size_t size = n >= (ssize_t)sizeof(frame.size) ? ntohs(frame.size) : 0;

    if (n == 0 || (n < 0 && errno != EAGAIN) || size > QUERY_SIZE_MAX) {
        drop_client(client);
        return;
    }
    if (n < (ssize_t)(sizeof(frame.size) + size))
        return;
    if (bucket_available(&client->sandbox->queries, poller_now()) == 0) {
        poller_ask_turn(handler, RETRY_USEC);
        return;
    }

    bucket_take(&client->sandbox->queries, 1);
    recv(client->fd, start, sizeof(frame.size) + size, 0);
    size = answer(client->sandbox, &frame.packet, size);
    frame.size = htons((uint16_t)size);

    client->active_usec = poller_now();
    if (size > 0 && write(client->fd, start, sizeof(frame.size) + size) == (ssize_t)(sizeof(frame.size) + size))
        poller_ask_turn(handler, 0);
    else
        drop_client(client);
}

void dns_serve_tcp(Handler *handler, uint32_t events) {
    Listener *listener = CONTAINER_OF(handler, Listener, handler);
    FilteredSandbox *sandbox = listener->sandbox;
    int fd = listener_accept(listener);
    DnsClient *client;

    if (fd < 0)
        return;

    poller_ask_turn(handler, 0);
    if (sandbox->connection_count >= sandbox->policy.connections) {
        socket_reset(&fd);
        return;
    }

    client = xmemdup(
        &(DnsClient){
            .handler = {.act = serve_client},
            .sandbox = sandbox,
            .fd = fd,
            .active_usec = poller_now(),
        },
        sizeof(DnsClient));
    LIST_INSERT_HEAD(&sandbox->dns_clients, client, link);
    sandbox->connection_count++;
    poller_watch(fd, &client->handler);
}

void dns_drop_clients(FilteredSandbox *sandbox, usec_t time) {
    for (DnsClient *client = LIST_FIRST(&sandbox->dns_clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        if (client->active_usec <= time)
            drop_client(client);
    }
}
