#include "lib/base/http-head-guard.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>

#include "lib/base/base.h"

/* The handshake, the framing of the records, and the rest of the record in which the limit is passed. */
#define TLS_ALLOWANCE (24 * KIB)

#define DISCARD_MAX (4 * MIB)

struct HeadGuard {
    gnutls_session_t session;
    int fd;
    const char *reply;
    bool awaits_head, has_refused;
    size_t head_size_max, received;
};

static void refuse(const HeadGuard *guard) {
    _cleanup_free_ char *response = xasprintf("HTTP/1.1 431 Request Header Fields Too Large\r\n"
                                              "Connection: close\r\n"
                                              "Content-Type: application/json\r\n"
                                              "Content-Length: %zu\r\n\r\n%s",
                                              strlen(guard->reply), guard->reply);

    gnutls_record_send(guard->session, response, strlen(response));
}

/* Closing a socket with bytes unread resets the connection, and the client would never see the refusal. */
static ssize_t discard(HeadGuard *guard) {
    char scratch[16 * KIB];

    while (guard->received < DISCARD_MAX) {
        ssize_t size = recv(guard->fd, scratch, sizeof(scratch), 0);

        if (size <= 0)
            return size;
        guard->received += (size_t)size;
    }

    errno = ECONNRESET;
    return -1;
}

static ssize_t receive(gnutls_transport_ptr_t userdata, void *target, size_t room) {
    HeadGuard *guard = userdata;
    size_t received_max = guard->head_size_max + TLS_ALLOWANCE;
    ssize_t size;

    if (guard->awaits_head && guard->received >= received_max && !TAKE_VALUE(guard->has_refused, true))
        refuse(guard);
    if (guard->has_refused)
        return discard(guard);

    size = recv(guard->fd, target, guard->awaits_head ? MIN(room, received_max - guard->received) : room, 0);
    if (size > 0)
        guard->received += (size_t)size;
    return size;
}

HeadGuard *head_guard_new(struct MHD_Connection *connection, size_t head_size_max, const char *reply) {
    HeadGuard *guard = new0(HeadGuard);
    gnutls_transport_ptr_t receiver, sender;

    *guard = (HeadGuard){
        .session = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .reply = reply,
        .head_size_max = head_size_max,
        .awaits_head = true,
    };

    gnutls_transport_get_ptr2(guard->session, &receiver, &sender);
    gnutls_transport_set_ptr2(guard->session, guard, sender);
    gnutls_transport_set_pull_function(guard->session, receive);
    return guard;
}

bool head_guard_end_head(HeadGuard *guard, struct MHD_Connection *connection) {
    if (!guard)
        return true;

    guard->awaits_head = false;
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size <=
           guard->head_size_max;
}

void head_guard_expect_head(HeadGuard *guard) {
    if (guard) {
        guard->awaits_head = true;
        guard->received = 0;
    }
}
