#include "lib/edge/visit.h"

#include <poll.h>
#include <sodium.h>
#include <sys/socket.h>

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "proto/guest-channel.h"

#define RECORD_SIZE (16 * KIB)
#define PERMIT_PATIENCE_USEC (20 * USEC_PER_SEC)
#define LINGER_USEC (5 * USEC_PER_SEC)
#define STALLED_USEC (2 * USEC_PER_MINUTE)

static void enter(Visit *visit, VisitStage stage) {
    visit->stage = stage;
    visit->since_usec = now_monotonic();
    watch_trigger(&visit->turn);
}

static void visit_close(Visit *visit) {
    if (visit->task)
        task_cancel(visit->task);

    strangers_forget(&visit->previews->strangers, visit->fd);
    vector_remove(&visit->previews->visits, visit);
    watch_stop(&visit->io);
    watch_stop(&visit->turn);
    gnutls_deinit(visit->tls);
    closep(&visit->fd);

    preview_request_done(&visit->request);
    free(visit->label);
    buffer_done(&visit->in);
    buffer_done(&visit->out);
    buffer_done(&visit->response);
    free(visit);
}

/* Each of `headers` ends its line. */
static void respond(Visit *visit, const char *status, const char *headers, const char *type, const char *body) {
    _cleanup_free_ char *text = xasprintf("HTTP/1.1 %s\r\n%sContent-Type: %s\r\n"
                                          "Content-Length: %zu\r\nCache-Control: no-store\r\n"
                                          "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n%s\n",
                                          status, headers, type, strlen(body) + 1, body);

    buffer_append_text(&visit->out, text);
    enter(visit, VISIT_CLOSING);
}

/* A sandbox's own ports are E2B's feature, and so answer in its form. */
static void answer(Visit *visit, const char *status, const char *headers, const char *message) {
    _cleanup_json_ json_t *body = NULL;
    _cleanup_free_ char *text = NULL;
    PortLabel label;

    if (!visit->label || !port_label_read(visit->label, &label)) {
        respond(visit, status, headers, "text/plain; charset=utf-8", message);
        return;
    }

    body = JSON_OBJECT({"sandboxId", json_text(label.sandbox.hex)}, {"message", json_text(message)},
                       {"code", json_count(strtoul(status, NULL, 10))});
    text = json_format(body, false);
    respond(visit, status, headers, "application/json", text);
}

static void on_output(bool is_stderr, const void *data, size_t size, void *userdata) {
    Visit *visit = userdata;
    Buffer *response = &visit->response;
    ssize_t n = 0;

    if (is_stderr || visit->stage != VISIT_RELAYING)
        return;

    watch_trigger(&visit->turn);
    buffer_append(visit->has_response ? &visit->out : response, data, size);
    while (!visit->has_response &&
           (n = preview_response_rewrite(response->data, response->size, &visit->out, &visit->has_response)) > 0)
        buffer_consume(response, (size_t)n);

    if (n == -EBADMSG) {
        visit->has_response = false;
        answer(visit, "502 Bad Gateway", "", "The server in the sandbox did not answer in HTTP/1.");
    } else if (visit->has_response) {
        buffer_append(&visit->out, response->data, response->size);
        buffer_done(response);
    }
}

static bool has_room(void *userdata) {
    return ((const Visit *)userdata)->out.size < TASK_WINDOW;
}

static void on_end(int result, const char *error, void *userdata) {
    Visit *visit = userdata;

    visit->task = NULL;
    if (visit->stage != VISIT_RELAYING)
        return;

    if (!visit->has_response)
        answer(visit, "502 Bad Gateway", "",
               isempty(error) ? "The server in the sandbox closed the connection." : error);
    else
        enter(visit, result < 0 ? VISIT_BROKEN : VISIT_CLOSING);
}

static void take_turn_soon(void *userdata) {
    watch_trigger(&((Visit *)userdata)->turn);
}

static void connect_visit(Visit *visit, const PreviewPermit *permit) {
    const TaskClient client = {.on_end = on_end, .has_room = has_room, .on_output = on_output, .userdata = visit};
    TaskStart start = {.id = id_random(), .spec = permit->spec, .permit = permit->permit, .is_permit_old = true};
    Error error;

    memcpy(start.id.hex, permit->task, MIN(strlen(permit->task), ID_LENGTH));
    if (task_start(visit->previews->tasks, &start, &client, &visit->task, &error) < 0) {
        answer(visit, "429 Too Many Requests", "Retry-After: 1\r\n", error.message);
        return;
    }

    strangers_forget(&visit->previews->strangers, visit->fd);
    turnstile_note_service(&visit->previews->turnstile, socket_origin(visit->fd));
    task_set_feeder(visit->task,
                    &(TaskFeeder){.on_room = take_turn_soon, .on_gone = take_turn_soon, .userdata = visit});
    if (!isempty(permit->host))
        preview_request_set_host(&visit->request, permit->host);
    task_write(visit->task, visit->request.head.data, visit->request.head.size);
    enter(visit, VISIT_RELAYING);
}

/* The key moves into a cookie, so that it stays out of the guest's sight and of the browser's history. */
static void set_cookie(Visit *visit) {
    _cleanup_free_ char *headers =
        xasprintf("Location: %s\r\nReferrer-Policy: no-referrer\r\n"
                  "Set-Cookie: " PREVIEW_COOKIE "=%s; Path=/; Secure; HttpOnly; SameSite=Lax\r\n",
                  visit->request.target, visit->request.key);

    answer(visit, "307 Temporary Redirect", headers, "The key is in a cookie now.");
}

static const char *name_refusal(const PreviewPermit *permit) {
    if (permit->permit->failure == -EACCES)
        return "403 Forbidden";
    return port_label_read(permit->label, &(PortLabel){0}) ? "502 Bad Gateway" : "404 Not Found";
}

void visit_take_permit(Visit *visit, const PreviewPermit *permit) {
    const PreviewRequest *request = &visit->request;
    const Digest shown = digest_of(request->key, strlen(request->key));
    bool is_private = !isempty(permit->key_hash);

    if (permit->permit->failure < 0)
        answer(visit, name_refusal(permit), "", permit->permit->error);
    else if (is_private &&
             (!digest_is_valid(permit->key_hash) || sodium_memcmp(shown.hex, permit->key_hash, DIGEST_LENGTH) != 0))
        answer(visit, "403 Forbidden", "", "This preview is private. Open the whole address that you were given.");
    else if (is_private && request->has_cookie_key && request->is_foreign)
        answer(visit, "403 Forbidden", "", "This preview is private, and another site's page cannot use it.");
    else if (is_private && request->target)
        set_cookie(visit);
    else
        connect_visit(visit, permit);
}

/* NULL if the host is no preview's and no port's. */
static char *read_label(const Visit *visit, const char *host) {
    const char *key = visit->request.port_key;
    _cleanup_free_ char *label = xstrndup(host, strcspn(host, "."));

    if (!preview_settings_cover(visit->previews->settings, host))
        return NULL;
    if (port_label_read(label, &(PortLabel){0}))
        return isempty(key) ? TAKE_PTR(label) : xasprintf("%s.%s", label, key);
    return text_is_hex(label, PREVIEW_LABEL_LENGTH) ? TAKE_PTR(label) : NULL;
}

static void read_head(Visit *visit) {
    HttpHead head;
    int r = http_head_read(buffer_text(&visit->in), visit->in.size, &head);

    if (r == -EAGAIN)
        return;
    if (r < 0) {
        answer(visit, "400 Bad Request", "", "The request is not strict HTTP/1.1, or its head is longer than 32 KiB.");
        return;
    }

    visit->request = preview_request_read(visit->in.data, &head);
    visit->label = read_label(visit, head.host);
    if (!visit->label) {
        answer(visit, "404 Not Found", "", "There is no such preview.");
        return;
    }

    buffer_consume(&visit->in, head.size);
    enter(visit, VISIT_AWAITING_PERMIT);
    visit->on_head(visit);
}

static bool wants_input(const Visit *visit) {
    return visit->in.size + RECORD_SIZE <= visit->in.limit;
}

/* A client that half-closes counts as gone, as it does for most servers. */
static int receive(Visit *visit) {
    static char record[RECORD_SIZE];

    while (wants_input(visit)) {
        ssize_t n = gnutls_record_recv(visit->tls, record, sizeof(record));

        if (n == GNUTLS_E_AGAIN)
            return 0;
        if (n <= 0)
            return -ECONNRESET;

        buffer_append(&visit->in, record, (size_t)n);
    }
    return 0;
}

static void pass_input(Visit *visit) {
    size_t taken = visit->stage >= VISIT_CLOSING ? visit->in.size : 0;

    if (visit->stage == VISIT_READING_HEAD)
        read_head(visit);
    else if (visit->stage == VISIT_RELAYING && visit->in.size > 0)
        taken = task_write(visit->task, visit->in.data, visit->in.size);

    buffer_consume(&visit->in, taken);
    if (taken > 0 && gnutls_record_check_pending(visit->tls) > 0)
        take_turn_soon(visit);
}

static int send_output(Visit *visit) {
    size_t sent = 0;
    ssize_t n = 0;

    while (sent < visit->out.size &&
           (n = gnutls_record_send(visit->tls, visit->out.data + sent, visit->out.size - sent)) > 0)
        sent += (size_t)n;
    if (n < 0 && n != GNUTLS_E_AGAIN)
        return -ECONNRESET;

    buffer_consume(&visit->out, sent);
    if (sent > 0)
        visit->since_usec = now_monotonic();
    if (visit->task && has_room(visit))
        task_note_room(visit->task);

    if (visit->stage == VISIT_CLOSING && visit->out.size == 0 &&
        gnutls_bye(visit->tls, GNUTLS_SHUT_WR) != GNUTLS_E_AGAIN) {
        shutdown(visit->fd, SHUT_WR);
        enter(visit, VISIT_LINGERING);
    }
    return 0;
}

static int shake_hands(Visit *visit) {
    int r = gnutls_handshake(visit->tls);
    bool is_writing = gnutls_record_get_direction(visit->tls) == 1;

    if (r == GNUTLS_E_AGAIN)
        watch_set_events(&visit->io, !is_writing, is_writing);
    else if (r >= 0)
        enter(visit, VISIT_READING_HEAD);
    return r >= 0 || r == GNUTLS_E_AGAIN ? 0 : -EPROTO;
}

static int serve(Visit *visit) {
    int r;

    if (visit->stage == VISIT_SHAKING_HANDS)
        return shake_hands(visit);

    /* A reset is reported even while nothing is being read. */
    if (visit->stage == VISIT_BROKEN || (!wants_input(visit) && poll(&(struct pollfd){.fd = visit->fd}, 1, 0) > 0))
        return -ECONNRESET;

    r = receive(visit);
    if (r < 0)
        return r;

    pass_input(visit);
    r = send_output(visit);
    if (r < 0)
        return r;

    watch_set_events(&visit->io, wants_input(visit), visit->out.size > 0 || visit->stage == VISIT_CLOSING);
    return 0;
}

static void take_turn(void *userdata) {
    Visit *visit = userdata;

    if (serve(visit) >= 0)
        return;

    if (visit->stage <= VISIT_READING_HEAD)
        turnstile_note_waste(&visit->previews->turnstile, socket_origin(visit->fd));
    visit_close(visit);
}

void visit_check_time(Visit *visit, usec_t now) {
    usec_t waited = now - visit->since_usec;

    if (visit->stage == VISIT_AWAITING_PERMIT && waited > PERMIT_PATIENCE_USEC)
        answer(visit, "503 Service Unavailable", "", "The coordinator does not answer.");
    else if ((visit->stage == VISIT_LINGERING && waited > LINGER_USEC) ||
             (visit->out.size > 0 && waited > STALLED_USEC))
        visit_close(visit);
}

/* Returns GnuTLS's own codes. */
static int start_tls(Visit *visit) {
    static const gnutls_datum_t protocol = {.data = (unsigned char *)"http/1.1", .size = 8};
    int r;

    r = gnutls_init(&visit->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL);
    if (r < 0)
        return r;

    gnutls_session_set_ptr(visit->tls, &visit->previews->identity);
    gnutls_transport_set_int(visit->tls, visit->fd);
    gnutls_handshake_set_timeout(visit->tls, 0);
    r = gnutls_priority_set_direct(visit->tls, TLS_PRIORITIES, NULL);
    if (r < 0)
        return r;

    r = gnutls_credentials_set(visit->tls, GNUTLS_CRD_CERTIFICATE, visit->previews->credentials);
    if (r < 0)
        return r;

    return gnutls_alpn_set_protocols(visit->tls, &protocol, 1, 0);
}

void visit_open(Previews *previews, int fd, void (*on_head)(Visit *visit)) {
    Visit *visit = new0(Visit);

    *visit = (Visit){
        .previews = previews,
        .on_head = on_head,
        .fd = fd,
        .since_usec = now_monotonic(),
        .in = BUFFER(GREETING_SIZE_MAX + 2 * RECORD_SIZE),
        .out = BUFFER(SIZE_MAX / 2),
        .response = BUFFER(SIZE_MAX / 2),
    };
    vector_push(&previews->visits, visit);
    strangers_add(&previews->strangers, fd, PREVIEW_STRANGERS_MAX);
    watch_fd(&visit->io, previews->event, fd, take_turn, visit);
    watch_deferred(&visit->turn, previews->event, take_turn, visit);

    if (previews->visits.count > PREVIEW_VISITS_MAX || start_tls(visit) < 0)
        visit_close(visit);
}
