#include "edge/e2b/server.h"

#include <sys/socket.h>

#include "edge/e2b/guest-calls.h"
#include "edge/e2b/replies.h"
#include "lib/base/text.h"
#include "lib/edge/port-label.h"
#include "lib/policy/greeting.h"

#define TLS_HANDSHAKE_RECORD 22

static void refuse_route(HttpRequest *http) {
    _cleanup_free_ char *message =
        xasprintf("Refit does not support %.16s %.200s of E2B's API", http_method(http), http_path(http));
    bool is_call = startswith(http_path(http), "/process.") || startswith(http_path(http), "/filesystem.");

    (is_call ? reply_call_failure : reply_failure)(http, -ENOSYS, message);
}

/* A body that is too large is refused with the others, in its route's own form. */
static void on_headers(HttpRequest *http, void *userdata) {
    const GuestRoute *route = guest_route_find(http);
    const E2bServer *server = userdata;

    if (route && route->form == FORM_UPLOAD)
        guest_call_serve(server->inquirer, route, http);
    else if (route || control_route_find(http))
        http_accept_body(http, route ? GUEST_BODY_SIZE_MAX : CONTROL_BODY_SIZE_MAX, false, NULL);
    else
        refuse_route(http);
}

static void on_body(HttpRequest *http, void *userdata) {
    const GuestRoute *route = guest_route_find(http);
    E2bServer *server = userdata;

    if (route)
        guest_call_serve(server->inquirer, route, http);
    else
        control_serve(&server->control, control_route_find(http), http);
}

typedef struct Arrival {
    E2bServer *server;
    int fd;
    ssize_t seen;
    Watch io;
} Arrival;

static bool is_own_name(const E2bServer *server, const char *name) {
    PortLabel label;

    return preview_settings_cover(server->previews->settings, name) &&
           (startswith(name, "api.") || (port_label_read(name, &label) && label.port == GUEST_CALL_PORT));
}

static void wait_for_bytes(int fd, int count) {
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &count, sizeof(count));
}

static void hand_over(E2bServer *server, int fd, bool is_tls, const char *name) {
    server->secure.identity = server->previews->identity;
    if (!is_tls && socket_is_from_loopback(fd))
        http_server_take(&server->plain, fd);
    else if (is_tls && is_own_name(server, name))
        http_server_take(&server->secure, fd);
    else
        previews_take_connection(server->previews, fd);
}

/* It only peeks. If it is woken with nothing more to see, the connection has ended. */
static void sort_arrival(void *userdata) {
    static uint8_t greeting[GREETING_SIZE_MAX];
    Arrival *arrival = userdata;
    ssize_t size = recv(arrival->fd, greeting, sizeof(greeting), MSG_PEEK | MSG_DONTWAIT);
    bool has_more = size > arrival->seen, is_tls = has_more && greeting[0] == TLS_HANDSHAKE_RECORD;
    char name[HOST_NAME_SIZE] = "";

    if (is_tls && client_hello_read(greeting, (size_t)size, name) == -EAGAIN) {
        arrival->seen = size;
        wait_for_bytes(arrival->fd, (int)size + 1);
        return;
    }

    wait_for_bytes(arrival->fd, 1);
    watch_stop(&arrival->io);
    strangers_forget(&arrival->server->unsorted, arrival->fd);
    if (has_more)
        hand_over(arrival->server, arrival->fd, is_tls, name);
    else
        closep(&arrival->fd);
    free(arrival);
}

static void take_connection(int fd, void *userdata) {
    E2bServer *server = userdata;
    Arrival *arrival = xmemdup(&(Arrival){.server = server, .fd = fd}, sizeof(Arrival));

    strangers_add(&server->unsorted, fd, E2B_STRANGERS_MAX);
    watch_fd(&arrival->io, server->previews->event, fd, sort_arrival, arrival);
}

static void on_tick(void *userdata) {
    strangers_drop_late(&((E2bServer *)userdata)->unsorted);
}

int e2b_server_start(E2bServer *server, sd_event *event, Error *error) {
    HttpServer *const both[] = {&server->secure, &server->plain};

    server->secure.identity = server->previews->identity;
    ARRAY_FOREACH(http, both, ELEMENTSOF(both)) {
        int r;

        (*http)->on_headers = on_headers;
        (*http)->on_body = on_body;
        (*http)->userdata = server;
        (*http)->connections_max = E2B_CONNECTIONS_MAX;
        (*http)->strangers_max = E2B_STRANGERS_MAX;
        r = http_server_start(*http, event, -1, error);
        if (r < 0)
            return r;
    }

    server->control =
        (Control){.coordinator = server->inquirer->config->coordinator, .domain = server->previews->settings->origin};
    e2b_control_start(&server->control, event);
    watch_every(&server->tick, event, USEC_PER_SEC, on_tick, server);
    server->previews->sort_connection = take_connection;
    server->previews->sorter = server;
    return 0;
}
