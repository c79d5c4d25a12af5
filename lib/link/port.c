#include "lib/link/port.h"

#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

/* What one turn of the loop takes on, before other work gets its turn. */
#define EVENTS_AT_ONCE 32
#define ACCEPTS_AT_ONCE 16
#define READ_SIZE (128 * KIB)

/* Nodes send every few seconds. This is in ticks of a second, so that a stall of this process is not held against them.
 */
#define SILENT_TICKS_MAX 120

typedef struct Connection {
    ReturnPath path;
    Zmtp zmtp;
    struct Connection *older; /* with the same key */
    Buffer input, output;
    size_t sent_bytes; /* of the output */
    size_t held_bytes; /* as the port last counted them */
    uint64_t heard_tick;
    uint32_t events;
    bool is_dropped;
} Connection;

#define CONNECTIONS_FOREACH(connection, port)                                                       \
    for (size_t connection##_fd = 0; connection##_fd < (port)->descriptor_count; connection##_fd++) \
        for (Connection *connection = (port)->connections[connection##_fd]; connection; connection = NULL)

static void set_events(const Port *port, int operation, int fd, uint32_t events) {
    epoll_ctl(port->epoll_fd, operation, fd, &(struct epoll_event){.events = events, .data.fd = fd});
}

static bool may_read(const Port *port, const Connection *connection) {
    return !connection->is_dropped && (port->events.source || connection->zmtp.stage != ZMTP_OPEN);
}

/* After anything that has changed a connection's buffers. */
static void account(Port *port, Connection *connection) {
    size_t held = connection->is_dropped ? 0 : connection->input.size + connection->output.size;
    uint32_t events = (may_read(port, connection) ? EPOLLIN : 0) | (connection->output.size > 0 ? EPOLLOUT : 0);

    port->held_bytes += held - TAKE_VALUE(connection->held_bytes, held);
    if (TAKE_VALUE(connection->events, events) != events)
        set_events(port, EPOLL_CTL_MOD, connection->path.fd, events);
}

static void empty(Buffer *buffer) {
    size_t limit = buffer->limit;

    buffer_done(buffer);
    *buffer = BUFFER(limit);
}

/* It is freed when epoll reports its end, because a caller further up may be reading its input. */
static void drop(Port *port, Connection *connection) {
    connection->is_dropped = true;
    shutdown(connection->path.fd, SHUT_RDWR);
    empty(&connection->output);
    connection->sent_bytes = 0;
    account(port, connection);
}

static void keep_within_budget(Port *port) {
    uint64_t limit = LINK_BACKLOG_MAX + *port->node_count * LINK_BACKLOG_PER_NODE;

    while (port->held_bytes > limit) {
        Connection *worst = NULL;

        CONNECTIONS_FOREACH(connection, port)
        if (!worst || connection->held_bytes > worst->held_bytes)
            worst = connection;

        assert(worst);
        log_warning("dropping a connection to the link: %s is held up on it, and the limit for all is %s",
                    FORMAT_SIZE(worst->held_bytes), FORMAT_SIZE(limit));
        drop(port, worst);
    }
}

static void flush(Port *port, Connection *connection) {
    Buffer *output = &connection->output;
    ssize_t size = output->size == 0 ? 0
                                     : send(connection->path.fd, output->data + connection->sent_bytes,
                                            output->size - connection->sent_bytes, MSG_NOSIGNAL);

    if (size < 0 && errno != EAGAIN) {
        drop(port, connection);
        return;
    }

    /* What was sent is cut off only once it is the greater part, so that a long message is not moved again and again.
     */
    connection->sent_bytes += (size_t)MAX(size, 0);
    if (2 * connection->sent_bytes > output->size)
        buffer_consume(output, TAKE_VALUE(connection->sent_bytes, 0));
    if (output->size == 0)
        empty(output);

    account(port, connection);
    keep_within_budget(port);
}

bool port_send(Port *port, ReturnPath path, const void *data, size_t size) {
    Connection *connection = (size_t)path.fd < port->descriptor_count ? port->connections[path.fd] : NULL;

    if (!connection || connection->path.serial != path.serial || connection->is_dropped ||
        zmtp_seal(&connection->zmtp, data, size, &connection->output) < 0)
        return false;

    flush(port, connection);
    return !connection->is_dropped;
}

static void add_peer(Port *port, Connection *connection) {
    size_t count = 0;

    strangers_forget(&port->strangers, connection->path.fd);
    connection->older = map_get(&port->peers, connection->zmtp.peer);
    map_put(&port->peers, connection->zmtp.peer, connection);

    for (Connection *each = connection; each; each = each->older)
        if (!each->is_dropped && ++count > LINK_CONNECTIONS_PER_NODE)
            drop(port, each);
}

static void remove_peer(Port *port, const Connection *connection) {
    Connection *newest = map_remove(&port->peers, connection->zmtp.peer), **link = &newest;

    while (*link != connection)
        link = &(*link)->older;
    *link = connection->older;

    if (newest)
        map_put(&port->peers, newest->zmtp.peer, newest);
}

static void close_connection(Port *port, Connection *connection) {
    int fd = connection->path.fd;

    if (connection->zmtp.stage == ZMTP_OPEN)
        remove_peer(port, connection);
    else
        strangers_forget(&port->strangers, fd);

    port->held_bytes -= connection->held_bytes;
    port->connections[fd] = NULL;
    set_events(port, EPOLL_CTL_DEL, fd, 0); /* a child that has just been forked may have the socket too */
    close(fd);

    zmtp_done(&connection->zmtp);
    buffer_done(&connection->input);
    buffer_done(&connection->output);
    free(connection);
}

/* Takes every whole frame of the input. */
static int take_input(Port *port, Connection *connection) {
    Buffer *input = &connection->input;
    ZmtpStep step = {0};
    size_t offset = 0;

    for (; offset < input->size && may_read(port, connection); offset += step.taken) {
        bool was_open = connection->zmtp.stage == ZMTP_OPEN;
        int r;

        r = zmtp_take(&connection->zmtp, &port->server, (uint8_t *)input->data + offset, input->size - offset,
                      &connection->output, &step);
        if (r < 0)
            return r;
        if (step.taken == 0)
            break;

        if (!was_open && connection->zmtp.stage == ZMTP_OPEN)
            add_peer(port, connection);
        if (step.message)
            port->on_message(&(PortMessage){.sender = connection->zmtp.peer,
                                            .path = connection->path,
                                            .data = step.message,
                                            .size = step.message_size},
                             port->server.userdata);
    }

    if (offset == input->size)
        empty(input);
    else if (offset > 0) {
        /* A new buffer, so that a few bytes of the next frame do not keep all the room of a long one. */
        _cleanup_buffer_ Buffer old = TAKE_VALUE(*input, BUFFER(input->limit));

        buffer_append(input, old.data + offset, old.size - offset);
    }
    return 0;
}

static int receive(Port *port, Connection *connection) {
    static uint8_t bytes[READ_SIZE];
    ssize_t size = recv(connection->path.fd, bytes, sizeof(bytes), 0);
    int r;

    if (size < 0)
        return errno == EAGAIN ? 0 : -errno;
    if (size == 0)
        return -ECONNRESET;

    r = buffer_append(&connection->input, bytes, (size_t)size);
    if (r < 0)
        return r;

    connection->heard_tick = port->ticks;
    return take_input(port, connection);
}

static void serve(Port *port, Connection *connection, uint32_t events) {
    bool has_ended = !may_read(port, connection) && (connection->is_dropped || (events & (EPOLLHUP | EPOLLERR)));

    if (may_read(port, connection) && (events & ~EPOLLOUT))
        has_ended = receive(port, connection) < 0;

    /* Even its last words: a client that is refused its handshake does not try again at once. */
    flush(port, connection);
    if (has_ended)
        close_connection(port, connection);
}

static void add_connection(Port *port, int fd) {
    Connection *connection = new0(Connection);

    *connection = (Connection){
        .path = {.fd = fd, .serial = ++port->last_serial},
        .input = BUFFER(port->server.message_size_max + 2 * READ_SIZE),
        .output = BUFFER(2 * LINK_BACKLOG_MAX),
        .heard_tick = port->ticks,
        .events = EPOLLIN,
    };
    while (port->descriptor_count <= (size_t)fd)
        *ARRAY_APPEND(port->connections, port->descriptor_count) = NULL;
    port->connections[fd] = connection;

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    set_events(port, EPOLL_CTL_ADD, fd, EPOLLIN);
    strangers_add(&port->strangers, fd, LINK_STRANGERS_MAX + *port->node_count);
    zmtp_greet(&connection->output);
    flush(port, connection);
}

static void accept_connections(Port *port) {
    for (unsigned i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int fd = accept4(port->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        /* With no descriptor to spare, the port would stay readable. The next tick tries again. */
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
            set_events(port, EPOLL_CTL_MOD, port->listen_fd, 0);
        if (fd < 0)
            return;

        add_connection(port, fd);
    }
}

static void serve_ready(void *userdata) {
    Port *port = userdata;
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(port->epoll_fd, events, EVENTS_AT_ONCE, 0);

    ARRAY_FOREACH(event, events, (size_t)MAX(count, 0))
        if (event->data.fd == port->listen_fd)
            accept_connections(port);
        else
            serve(port, port->connections[event->data.fd], event->events);
}

static void on_tick(void *userdata) {
    Port *port = userdata;

    set_events(port, EPOLL_CTL_MOD, port->listen_fd, EPOLLIN);
    strangers_drop_late(&port->strangers);
    if (++port->ticks % SILENT_TICKS_MAX != 0)
        return;

    CONNECTIONS_FOREACH(connection, port)
    if (connection->heard_tick + SILENT_TICKS_MAX < port->ticks)
        drop(port, connection);
}

void port_change_key(Port *port, const LinkKey *secret) {
    port->server.secret = *secret;
    port->server.public = link_key_public(secret);
    CONNECTIONS_FOREACH(connection, port)
    drop(port, connection);
}

int port_open(Port *port, const Address *address, const LinkKey *secret, Error *error) {
    port->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (port->epoll_fd < 0)
        return error_set(error, -errno, "cannot watch the link's port: %m");

    port->listen_fd = address_listen(address, error);
    if (port->listen_fd < 0)
        return port->listen_fd;

    set_events(port, EPOLL_CTL_ADD, port->listen_fd, EPOLLIN);
    port_change_key(port, secret);
    return 0;
}

void port_greet(Port *port) {
    serve_ready(port);
}

void port_start(Port *port, sd_event *event) {
    watch_fd(&port->events, event, port->epoll_fd, serve_ready, port);
    watch_every(&port->tick, event, USEC_PER_SEC, on_tick, port);
    CONNECTIONS_FOREACH(connection, port)
    account(port, connection);
}
