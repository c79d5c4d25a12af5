/* fleet-bare router PORT COUNT | fleet-bare peers PORT FIRST COUNT
 *
 * The baseline: libzmq under CURVE and nothing else. The peers reconnect as agents do, and send back what they get.
 * The router prints a line once it has heard from them all. For each line that it then reads, it sends every peer a
 * message, and prints how many microseconds passed until all had answered. */
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <zmq.h>

#include "tests/bench/simulator/simulator.h"

#define SERVER UINT64_MAX
#define EVENTS_AT_ONCE 256

typedef struct Peer {
    uint8_t route[16];
    size_t size;
} Peer;

static void set_int(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof(value));
}

static void hear(void *router, Peer *peer) {
    int size = zmq_recv(router, peer->route, sizeof(peer->route), 0);

    if (size < 0 || zmq_recv(router, NULL, 0, 0) < 0)
        give_up(zmq_strerror(errno));
    peer->size = (size_t)size;
}

static void route(const char *endpoint, uint64_t count) {
    _cleanup_free_ Peer *peers = xcalloc(count, sizeof(Peer));
    void *router = zmq_socket(zmq_ctx_new(), ZMQ_ROUTER);
    LinkKey secret = simulated_key(SERVER);
    const char payload[64] = "";

    set_int(router, ZMQ_CURVE_SERVER, 1);
    set_int(router, ZMQ_BACKLOG, SOMAXCONN);
    zmq_setsockopt(router, ZMQ_CURVE_SECRETKEY, &secret, sizeof(secret));
    if (zmq_bind(router, endpoint) < 0)
        give_up(zmq_strerror(errno));

    ARRAY_FOREACH(peer, peers, count)
        hear(router, peer);
    puts("accepted");

    while (fflush(stdout) == 0 && getchar() == '\n') {
        usec_t start = now_monotonic();

        ARRAY_FOREACH(peer, peers, count) {
            zmq_send(router, peer->route, peer->size, ZMQ_SNDMORE);
            zmq_send(router, payload, sizeof(payload), 0);
        }
        for (uint64_t i = 0; i < count; i++)
            hear(router, &(Peer){0});
        printf("%" PRIu64 "\n", now_monotonic() - start);
    }
}

static void *connect_peer(void *context, const char *endpoint, uint64_t number) {
    LinkKey secret = simulated_key(number), public = link_key_public(&secret), server = simulated_key(SERVER);
    void *socket = must(zmq_socket(context, ZMQ_DEALER));

    server = link_key_public(&server);
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, &server, sizeof(LinkKey));
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, &public, sizeof(LinkKey));
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, &secret, sizeof(LinkKey));
    set_int(socket, ZMQ_RECONNECT_IVL, LINK_RECONNECT_MSEC);
    set_int(socket, ZMQ_RECONNECT_IVL_MAX, LINK_RECONNECT_MSEC_MAX);
    set_int(socket, ZMQ_IMMEDIATE, 1);
    set_int(socket, ZMQ_PROBE_ROUTER, 1); /* an empty message on each new connection */
    if (zmq_connect(socket, endpoint) < 0)
        give_up(zmq_strerror(errno));
    return socket;
}

static void send_back(void *socket) {
    char payload[64];

    while (zmq_recv(socket, payload, sizeof(payload), ZMQ_DONTWAIT) >= 0)
        zmq_send(socket, payload, sizeof(payload), ZMQ_DONTWAIT);
}

static _Noreturn void echo(const char *endpoint, uint64_t first, uint64_t count) {
    int poller = epoll_create1(EPOLL_CLOEXEC), fd;
    void *context = zmq_ctx_new();

    for (uint64_t number = first; number < first + count; number++) {
        void *socket = connect_peer(context, endpoint, number);

        zmq_getsockopt(socket, ZMQ_FD, &fd, &(size_t){sizeof(fd)});
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {socket}});
        send_back(socket);
    }

    for (;;) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int ready = epoll_wait(poller, events, EVENTS_AT_ONCE, -1);

        for (int i = 0; i < ready; i++)
            send_back(events[i].data.ptr);
    }
}

int main(int argc, char **argv) {
    _cleanup_free_ char *endpoint = argc > 3 ? xasprintf("tcp://127.0.0.1:%s", argv[2]) : NULL;
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    if (argc == 4 && streq(argv[1], "router"))
        route(endpoint, number_argument(argv[3]));
    else if (argc == 5 && streq(argv[1], "peers"))
        echo(endpoint, number_argument(argv[3]), number_argument(argv[4]));
    else
        give_up("usage: fleet-bare router PORT COUNT | fleet-bare peers PORT FIRST COUNT");
    return 0;
}
