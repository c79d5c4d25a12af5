#include "node-agent/gateway/broker/tls-server.h"

#include <sys/socket.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "node-agent/gateway/broker/authority.h"
#include "node-agent/gateway/broker/exchange.h"

#define RECORD_SIZE (16 * KIB)
#define IN_SIZE_MAX (GREETING_SIZE_MAX + 2 * RECORD_SIZE)

/* The SDKs wait ten minutes for a reply. */
#define IDLE_USEC (2 * USEC_PER_MINUTE)
#define STALLED_USEC (15 * USEC_PER_MINUTE)

#define CLIENT_FOREACH(client, account)                               \
    for (Client *client = LIST_FIRST(&(account)->clients), *next_one; \
         client && (next_one = LIST_NEXT(client, link), true); client = next_one)

static void close_client(Client *client) {
    exchange_abandon(client->exchange);
    gnutls_deinit(client->tls);
    if (client->carried_credentials)
        gnutls_certificate_free_credentials(client->carried_credentials);
    poller_watch_level(client->fd, &client->handler, 0); /* the filter may have it too */
    closep(&client->fd);
    closep(&client->filter_fd);
    buffer_done(&client->raw);
    buffer_done(&client->in);
    buffer_done(&client->out);
    free(client->origin);

    LIST_REMOVE(client, link);
    poller_retire(&client->handler);
    poller_retire(&client->filter_handler);
    poller_free_later(client);
}

static int check_server_name(gnutls_session_t tls) {
    const Client *client = gnutls_session_get_ptr(tls);
    char given[HOST_NAME_SIZE + 1], name[HOST_NAME_SIZE];
    size_t size = sizeof(given);
    unsigned type;

    if (gnutls_server_name_get(tls, given, &size, &type, 0) < 0 || !host_name_normalise(given, size, name) ||
        !streq(name, client->handoff.name))
        return GNUTLS_E_UNRECOGNIZED_NAME;
    return 0;
}

static int shake_hands(Client *client) {
    int r = gnutls_handshake(client->tls);

    if (r == GNUTLS_E_AGAIN)
        return -EAGAIN;
    if (r < 0) {
        gnutls_alert_send_appropriate(client->tls, r);
        return -EPROTO;
    }

    client->stage = CLIENT_SERVING;
    return 0;
}

static bool has_room(const Client *client) {
    return client->in.size - client->in_offset + RECORD_SIZE <= IN_SIZE_MAX;
}

/* GnuTLS asks for a record's header and then for its body. One short read serves both, and shows that no more waits. */
static ssize_t pull(gnutls_transport_ptr_t pointer, void *target, size_t size) {
    static char chunk[2 * RECORD_SIZE];
    Client *client = pointer;
    Buffer *raw = &client->raw;

    if (raw->size == 0) {
        ssize_t n;

        if (client->is_drained) {
            errno = EAGAIN;
            return -1;
        }

        n = recv(client->fd, chunk, sizeof(chunk), 0);

        client->is_drained = n < (ssize_t)sizeof(chunk) && (n < 0 || !client->has_hung_up);
        if (n <= 0)
            return n;
        buffer_append(raw, chunk, (size_t)n);
    }

    size = MIN(size, raw->size - client->raw_offset);
    memcpy(target, raw->data + client->raw_offset, size);
    client->raw_offset += size;
    if (client->raw_offset == raw->size)
        client->raw_offset = raw->size = 0;
    return (ssize_t)size;
}

/* A guest that half-closes counts as gone, as it does for most servers. GnuTLS also says "again" after a record that
 * held no data, so only the socket's errno shows that it is drained. */
static int receive(Client *client) {
    static char record[RECORD_SIZE];

    buffer_consume(&client->in, client->stage == CLIENT_SERVING ? client->in_offset : client->in.size);
    client->in_offset = 0;

    for (int records = 0; records < 64 && client->may_read && has_room(client); records++) {
        ssize_t n;

        errno = 0;
        n = gnutls_record_recv(client->tls, record, sizeof(record));
        if (n <= 0 && n != GNUTLS_E_AGAIN)
            return -ECONNRESET;

        client->may_read = n > 0 || errno != EAGAIN;
        if (n > 0 && client->stage == CLIENT_SERVING) {
            buffer_append(&client->in, record, (size_t)n);
            client->active_usec = poller_now();
        }
    }
    return 0;
}

static int flush(Client *client) {
    ssize_t n = 0;

    while (client->out_offset < client->out.size &&
           (n = gnutls_record_send(client->tls, client->out.data + client->out_offset,
                                   client->out.size - client->out_offset)) > 0) {
        client->out_offset += (size_t)n;
        client->active_usec = poller_now();
    }

    if (2 * client->out_offset >= client->out.size)
        buffer_consume(&client->out, TAKE_VALUE(client->out_offset, 0));
    return n < 0 && n != GNUTLS_E_AGAIN ? -ECONNRESET : 0;
}

/* If the sandbox has lost its secret for this host, the connection is closed. The guest's next one bypasses
 * the broker. */
static void read_request(Client *client) {
    const char *data = client->in.data + client->in_offset;
    static HttpHead head;
    int r = http_head_read(data, client->in.size - client->in_offset, &head);

    if (r == -EAGAIN)
        return;

    if (r < 0) {
        reply_refuse(&client->out, r,
                     &(Error){.message = "it is not strict HTTP/1.1, or its head is longer than 32 KiB"});
        client->stage = CLIENT_CLOSING;
    } else if (!account_next_grant(client->account, client->origin, &(size_t){0}))
        client->stage = CLIENT_CLOSING;
    else {
        client->in_offset += head.size;
        exchange_start(client, data, &head);
    }
}

static int serve(Client *client) {
    bool was_full;
    int r;

    if (client->stage == CLIENT_SHAKING_HANDS) {
        r = shake_hands(client);
        if (r < 0)
            return r;
    }

    r = flush(client);
    if (r < 0)
        return r;

    r = receive(client);
    if (r < 0)
        return r;

    if (!client->exchange && client->stage == CLIENT_SERVING && client->in.size > 0 &&
        client->out.size < CLIENT_BACKLOG_MAX)
        read_request(client);
    if (client->exchange)
        exchange_advance(client->exchange);

    was_full = client->out.size - client->out_offset >= CLIENT_BACKLOG_MAX;
    r = flush(client);
    if (was_full && client->out.size - client->out_offset < CLIENT_BACKLOG_MAX)
        poller_ask_turn(&client->handler, 0);
    if (r < 0 || (client->stage == CLIENT_BREAKING && client->out.size == 0))
        return -ECONNRESET;

    if (client->stage == CLIENT_CLOSING && client->out.size == 0 &&
        gnutls_bye(client->tls, GNUTLS_SHUT_WR) != GNUTLS_E_AGAIN) {
        shutdown(client->fd, SHUT_WR);
        client->stage = CLIENT_LINGERING;
    }
    if (client->may_read && (has_room(client) || client->stage != CLIENT_SERVING))
        poller_ask_turn(&client->handler, 0);
    return 0;
}

static void on_client(Handler *handler, uint32_t events) {
    Client *client = CONTAINER_OF(handler, Client, handler);
    int r;

    client->may_read |= !!(events & (EPOLLIN | EPOLLRDHUP));
    client->is_drained &= !(events & (EPOLLIN | EPOLLRDHUP));
    client->has_hung_up |= !!(events & EPOLLRDHUP);
    r = events & (EPOLLHUP | EPOLLERR) ? -ECONNRESET : serve(client);
    if (r < 0 && r != -EAGAIN)
        close_client(client);
}

static void on_filter(Handler *handler, uint32_t events) {
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
        close_client(CONTAINER_OF(handler, Client, filter_handler));
}

/* Returns GnuTLS's own codes. */
static int set_up_tls(Client *client, gnutls_certificate_credentials_t credentials) {
    static const gnutls_datum_t protocols[] = {{.data = (unsigned char *)"http/1.1", .size = 8}};
    static gnutls_priority_t priority;
    int r;

    if (!priority) {
        r = gnutls_priority_init(&priority, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2", NULL);
        if (r < 0)
            return r;
    }

    r = gnutls_init(&client->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS);
    if (r < 0)
        return r;

    r = gnutls_priority_set(client->tls, priority);
    if (r < 0)
        return r;

    r = gnutls_credentials_set(client->tls, GNUTLS_CRD_CERTIFICATE, credentials);
    if (r < 0)
        return r;

    return gnutls_alpn_set_protocols(client->tls, protocols, ELEMENTSOF(protocols), 0);
}

static int start_tls(Client *client, Error *error) {
    gnutls_certificate_credentials_t credentials;
    int r;

    r = authority_get_credentials(client->handoff.name, &credentials, error);
    if (r < 0)
        return r;

    client->carried_credentials = authority_get_carried(client->account->heritage, client->handoff.name);
    r = set_up_tls(client, client->carried_credentials ? client->carried_credentials : credentials);
    if (r < 0)
        return error_set(error, -EIO, "cannot start TLS: %s", gnutls_strerror(r));

    gnutls_session_set_ptr(client->tls, client);
    gnutls_handshake_set_post_client_hello_function(client->tls, check_server_name);
    gnutls_handshake_set_timeout(client->tls, 0);
    gnutls_transport_set_int(client->tls, client->fd);
    gnutls_transport_set_ptr2(client->tls, client, gnutls_transport_get_ptr(client->tls));
    gnutls_transport_set_pull_function(client->tls, pull);
    return 0;
}

void client_open(Account *account, const Handoff *handoff, Fds *fds) {
    bool is_lent = fds->count > 1;
    Client *client = new0(Client);
    Error error;

    *client = (Client){
        .handler = {.act = on_client},
        .account = account,
        .handoff = *handoff,
        .origin = xasprintf("%s:%u", handoff->name, handoff->port),
        .fd = TAKE_FD(fds->items[is_lent ? 1 : 0]),
        .filter_fd = is_lent ? TAKE_FD(fds->items[0]) : -1,
        .filter_handler = {.act = on_filter},
        .may_read = true,
        .active_usec = poller_now(),
        .raw = BUFFER(2 * RECORD_SIZE),
        .in = BUFFER(IN_SIZE_MAX),
        .out = BUFFER(SSIZE_MAX),
    };
    LIST_INSERT_HEAD(&account->clients, client, link);

    if (!account_next_grant(account, client->origin, &(size_t){0}))
        close_client(client);
    else if (start_tls(client, &error) < 0) {
        log_warning("%s", error.message);
        close_client(client);
    } else {
        poller_watch(client->fd, &client->handler);
        if (is_lent)
            poller_watch(client->filter_fd, &client->filter_handler);
    }
}

void clients_review(Account *account) {
    CLIENT_FOREACH(client, account) {
        if (poller_now() > client->active_usec + (client->exchange ? STALLED_USEC : IDLE_USEC))
            close_client(client);
        else if (client->exchange)
            exchange_review(client->exchange);
    }
}

void clients_close(Account *account) {
    CLIENT_FOREACH(client, account) {
        close_client(client);
    }
}
