#include "lib/base/http-head-guard.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>

#include "lib/base/http-server.h"

/* The handshake, the framing of the records, and the rest of the record in which the limit is passed. */
#define TLS_ALLOWANCE (24 * KIB)
#define RECEIVED_MAX (HTTP_HEAD_SIZE_MAX + TLS_ALLOWANCE)

typedef struct HeadGuard {
    gnutls_session_t session;
    int fd;
    const char *reply;
    bool awaits_head;
    size_t received;
} HeadGuard;

static void refuse(const HeadGuard *guard) {
    _cleanup_free_ char *response = xasprintf("HTTP/1.1 431 Request Header Fields Too Large\r\n"
                                              "Connection: close\r\n"
                                              "Content-Type: application/json\r\n"
                                              "Content-Length: %zu\r\n\r\n%s",
                                              strlen(guard->reply), guard->reply);

    gnutls_record_send(guard->session, response, strlen(response));
}

static ssize_t receive(gnutls_transport_ptr_t userdata, void *target, size_t room) {
    HeadGuard *guard = userdata;
    ssize_t size;

    if (guard->awaits_head && guard->received >= RECEIVED_MAX) {
        guard->awaits_head = false;
        refuse(guard);
        errno = ECONNRESET;
        return -1;
    }

    size = recv(guard->fd, target, guard->awaits_head ? MIN(room, RECEIVED_MAX - guard->received) : room, 0);
    if (size > 0)
        guard->received += (size_t)size;
    return size;
}

void head_guard_follow_connection(void *reply, struct MHD_Connection *connection, void **context,
                                  enum MHD_ConnectionNotificationCode code) {
    gnutls_transport_ptr_t receiver, sender;
    HeadGuard *guard;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED || !reply) {
        free(TAKE_PTR(*context));
        return;
    }

    *context = guard = new0(HeadGuard);
    *guard = (HeadGuard){
        .session = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .reply = reply,
        .awaits_head = true,
    };

    gnutls_transport_get_ptr2(guard->session, &receiver, &sender);
    gnutls_transport_set_ptr2(guard->session, guard, sender);
    gnutls_transport_set_pull_function(guard->session, receive);
}

static HeadGuard *find_guard(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

bool head_guard_end_head(struct MHD_Connection *connection) {
    HeadGuard *guard = find_guard(connection);

    if (!guard)
        return true;

    guard->awaits_head = false;
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size <=
           HTTP_HEAD_SIZE_MAX;
}

void head_guard_expect_head(struct MHD_Connection *connection) {
    HeadGuard *guard = find_guard(connection);

    if (guard) {
        guard->awaits_head = true;
        guard->received = 0;
    }
}
