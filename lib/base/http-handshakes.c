#include "lib/base/http-handshakes.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <poll.h>

typedef struct Handshake {
    Handshakes *owner;
    struct MHD_Connection *connection;
    Watch readable; /* only while it is suspended */
} Handshake;

void handshakes_add(Handshakes *handshakes, struct MHD_Connection *connection) {
    vector_push(&handshakes->all,
                xmemdup(&(Handshake){.owner = handshakes, .connection = connection}, sizeof(Handshake)));
}

static void resume(void *userdata) {
    Handshake *handshake = userdata;

    if (!handshake->readable.source)
        return;

    watch_stop(&handshake->readable);
    MHD_resume_connection(handshake->connection);
    watch_arm(handshake->owner->wake, 0);
}

static void remove_at(Handshakes *handshakes, size_t index) {
    _cleanup_free_ Handshake *handshake = handshakes->all.items[index];

    resume(handshake);
    vector_remove_at(&handshakes->all, index);
}

void handshakes_forget(Handshakes *handshakes, const struct MHD_Connection *connection) {
    VECTOR_FOREACH(const Handshake, handshake, &handshakes->all)
        if (handshake->connection == connection) {
            remove_at(handshakes, handshake_index);
            return;
        }
}

static bool is_complete(const Handshake *handshake) {
    char *description = gnutls_session_get_desc(
        MHD_get_connection_info(handshake->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
    bool has_one = description;

    gnutls_free(description);
    return has_one;
}

void handshakes_suspend_stalled(Handshakes *handshakes) {
    for (size_t i = handshakes->all.count; i-- > 0;) {
        Handshake *handshake = handshakes->all.items[i];
        int fd;

        if (handshake->readable.source)
            continue;

        fd = MHD_get_connection_info(handshake->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        if (is_complete(handshake) || poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) != 0) {
            remove_at(handshakes, i);
            continue;
        }

        MHD_suspend_connection(handshake->connection);
        watch_fd(&handshake->readable, handshakes->event, fd, resume, handshake);
    }
}

void handshakes_done(Handshakes *handshakes) {
    while (handshakes->all.count > 0)
        remove_at(handshakes, handshakes->all.count - 1);
    vector_done(&handshakes->all);
}
