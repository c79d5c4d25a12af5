#include "lib/base/http-server.h"

#include <fcntl.h>
#include <gnutls/abstract.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/http-head-guard.h"
#include "lib/base/text.h"

/* A refused request's body is read and dropped up to this size, so that its sender sees the refusal. */
#define DISCARD_MAX (4 * MIB)

/* All that the head's guard lets through, and libmicrohttpd's own notes on it. */
#define CONNECTION_MEMORY (HTTP_HEAD_SIZE_MAX + 32 * KIB)

#define STREAM_BLOCK_SIZE (64 * KIB)
#define TURN_USEC USEC_PER_MSEC
#define BEARER_PREFIX "Bearer "

typedef struct Connection {
    int fd;
    uint16_t origin;
    HeadGuard *guard;   /* may be NULL */
    Callback on_closed; /* NULL for a stranger's */
    void *userdata;
} Connection;

struct HttpRequest {
    HttpServer *server;
    struct MHD_Connection *connection;
    const char *method, *path;
    bool suspended, delivered, is_delayed, is_deferred;
    Callback on_released;
    void *release_userdata;

    uint64_t limit, received;
    Buffer body;
    char *body_path;
    int body_fd;
    int body_result;
    HttpSink sink;

    Vector headers; /* names and values in turn */
    struct MHD_Response *response;
    unsigned status;

    Buffer stream;
    bool stream_ended, stream_is_whole;
    Callback on_drained, on_closed;
    void *stream_userdata;
};

const char *http_method(const HttpRequest *request) {
    return request->method;
}

const char *http_path(const HttpRequest *request) {
    return request->path;
}

bool http_path_matches(const HttpRequest *request, const char *pattern, char **first, char **second) {
    char **parameters[] = {first, second};
    const char *path = request->path;

    ARRAY_FOREACH(parameter, parameters, ELEMENTSOF(parameters)) {
        size_t before = strcspn(pattern, "*"), length;

        if (pattern[before] == '\0')
            break;
        if (strncmp(pattern, path, before) != 0 || (length = strcspn(path + before, "/")) == 0)
            return false;

        free(**parameter);
        **parameter = xstrndup(path + before, length);
        pattern += before + 1;
        path += before + length;
    }
    return streq(pattern, path);
}

const char *http_bearer(const HttpRequest *request) {
    const char *header = text_or(http_header(request, MHD_HTTP_HEADER_AUTHORIZATION), "");

    return strncasecmp(header, BEARER_PREFIX, strlen(BEARER_PREFIX)) == 0 ? header + strlen(BEARER_PREFIX) : "";
}

const char *http_header(const HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

typedef struct HeaderSearch {
    const char *prefix;
    Vector found;
} HeaderSearch;

static enum MHD_Result note_header(void *userdata, enum MHD_ValueKind kind, const char *name, const char *value) {
    HeaderSearch *search = userdata;

    if (strncasecmp(name, search->prefix, strlen(search->prefix)) == 0)
        vector_push(&search->found, xstrdup(name));
    return MHD_YES;
}

Vector http_list_headers(const HttpRequest *request, const char *prefix) {
    HeaderSearch search = {.prefix = prefix};

    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, note_header, &search);
    return search.found;
}

const char *http_cookie(const HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, name);
}

const char *http_query(const HttpRequest *request, const char *name) {
    const char *value = NULL;

    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), &value, NULL) !=
        MHD_YES)
        return NULL;
    return text_or(value, "");
}

static Connection *state_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void add_stranger(HttpServer *server, const Connection *connection) {
    if (server->strangers_max > 0)
        strangers_add(&server->strangers, connection->fd, server->strangers_max);
}

void http_admit(HttpRequest *request, Callback on_closed, void *userdata) {
    Connection *connection = state_of(request->connection);

    strangers_forget(&request->server->strangers, connection->fd);
    connection->on_closed = on_closed;
    connection->userdata = userdata;
}

bool http_is_admitted(const HttpRequest *request) {
    return state_of(request->connection)->on_closed;
}

void http_expel(HttpRequest *request) {
    Connection *connection = state_of(request->connection);

    if (!connection->on_closed)
        return;

    TAKE_PTR(connection->on_closed)(connection->userdata);
    add_stranger(request->server, connection);
}

void http_delay_response(HttpRequest *request) {
    request->is_delayed = true;
}

bool http_client_has_gone(const HttpRequest *request) {
    return poll(&(struct pollfd){.fd = state_of(request->connection)->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

void http_hang_up(const HttpRequest *request) {
    shutdown(state_of(request->connection)->fd, SHUT_RDWR);
}

typedef struct QueryCheck {
    const char *const *known;
    Vector seen;
    int result;
    Error *error;
} QueryCheck;

static enum MHD_Result check_parameter(void *userdata, enum MHD_ValueKind kind, const char *key, const char *value) {
    QueryCheck *check = userdata;

    if (!check->known || name_lookup(check->known, key) < 0)
        check->result = error_set(check->error, -EINVAL, "this route has no parameter \"%.64s\"", key);
    else if (strings_contain(&check->seen, key))
        check->result = error_set(check->error, -EINVAL, "the parameter \"%s\" is given twice", key);

    vector_push(&check->seen, key);
    return check->result < 0 ? MHD_NO : MHD_YES;
}

int http_check_query(const HttpRequest *request, const char *const *known, Error *error) {
    QueryCheck check = {.known = known, .error = error};

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, check_parameter, &check);
    vector_done(&check.seen);
    return check.result;
}

int http_query_choice(const HttpRequest *request, const char *name, const char *const *choices, Error *error) {
    const char *value = http_query(request, name);
    int index = value ? name_lookup(choices, value) : 0;
    _cleanup_strings_ Vector known = {0};
    _cleanup_free_ char *list = NULL;

    if (index >= 0)
        return index;

    strings_add_all(&known, choices);
    list = strings_join(&known, ", ");
    return error_set(error, -EINVAL, "\"%s\" must be one of: %s", name, list);
}

int http_query_flag(const HttpRequest *request, const char *name, bool *ret, Error *error) {
    int index = http_query_choice(request, name, (const char *const[]){"false", "true", NULL}, error);

    if (index < 0)
        return index;

    if (http_query(request, name))
        *ret = index;
    return 0;
}

void http_defer(HttpRequest *request) {
    request->is_deferred = true;
}

static uint64_t announced_size(const HttpRequest *request) {
    uint64_t size = 0;

    parse_uint(http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH), &size);
    return size;
}

uint64_t http_expected_size(const HttpRequest *request, uint64_t fallback) {
    return http_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) ? fallback : announced_size(request);
}

void http_on_released(HttpRequest *request, Callback on_released, void *userdata) {
    request->on_released = on_released;
    request->release_userdata = userdata;
}

int http_accept_body(HttpRequest *request, uint64_t limit, bool to_file, Error *error) {
    request->limit = limit;
    request->body = BUFFER(limit);
    if (announced_size(request) > limit)
        request->body_result = -EFBIG;
    else if (to_file) {
        request->body_path = path_join(request->server->upload_folder, "upload" PARTIAL_MARK "XXXXXX");
        request->body_fd = mkostemp(request->body_path, O_CLOEXEC);
        request->body_result = request->body_fd < 0 ? -errno : 0;
    }
    return http_check_body(request, error);
}

int http_check_body(const HttpRequest *request, Error *error) {
    if (request->body_result == -EFBIG)
        return error_set(error, -EFBIG, "the request's body is larger than the limit of %s",
                         FORMAT_SIZE(request->limit));
    if (request->body_result < 0)
        return error_set(error, request->body_result, "cannot store the request's body: %m");
    return 0;
}

Buffer *http_body(HttpRequest *request) {
    buffer_text(&request->body);
    return &request->body;
}

const char *http_body_path(const HttpRequest *request) {
    return request->body_path;
}

static void suspend(HttpRequest *request) {
    request->suspended = true;
    MHD_suspend_connection(request->connection);
}

static void resume(HttpRequest *request) {
    if (!TAKE_VALUE(request->suspended, false))
        return;

    MHD_resume_connection(request->connection);
    watch_arm(&request->server->timer, 0);
}

void http_accept_stream(HttpRequest *request, const HttpSink *sink) {
    request->sink = *sink;
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    resume(request);
}

void http_sink_resume(HttpRequest *request) {
    resume(request);
}

void http_sink_hurry(HttpRequest *request) {
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)HTTP_IDLE_TIMEOUT_SEC);
    resume(request);
}

void http_add_header(HttpRequest *request, const char *name, const char *value) {
    STRINGS_ADD(&request->headers, name, value);
}

static void respond(HttpRequest *request, unsigned status, const char *content_type, struct MHD_Response *response) {
    assert(request->status == 0);

    request->status = status;
    request->response = must(response);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    for (size_t i = 0; i < request->headers.count; i += 2)
        MHD_add_response_header(response, request->headers.items[i], request->headers.items[i + 1]);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    resume(request);
}

void http_respond(HttpRequest *request, unsigned status, const char *content_type, const char *text) {
    http_respond_bytes(request, status, content_type, text, strlen(text));
}

void http_respond_bytes(HttpRequest *request, unsigned status, const char *content_type, const void *data,
                        size_t size) {
    respond(request, status, content_type, MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY));
}

void http_redirect(HttpRequest *request, const char *location) {
    http_add_header(request, MHD_HTTP_HEADER_LOCATION, location);
    http_add_header(request, "Referrer-Policy", "no-referrer");
    http_respond(request, MHD_HTTP_SEE_OTHER, "text/plain", "");
}

void http_on_closed(HttpRequest *request, Callback on_closed, void *userdata) {
    request->on_closed = on_closed;
    request->stream_userdata = userdata;
}

typedef struct FilePart {
    int fd;
    uint64_t offset;
} FilePart;

/* libmicrohttpd's own reader takes 4 KiB a turn of the loop. */
static ssize_t read_file_part(void *userdata, uint64_t position, char *target, size_t room) {
    const FilePart *part = userdata;
    ssize_t n = pread(part->fd, target, room, (off_t)(part->offset + position));

    return n > 0 ? n : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void close_file_part(void *userdata) {
    _cleanup_free_ FilePart *part = userdata;

    closep(&part->fd);
}

void http_respond_file(HttpRequest *request, int fd, uint64_t size, Callback on_closed, void *userdata) {
    const char *header = text_or(http_header(request, MHD_HTTP_HEADER_RANGE), "");
    const char *range = text_or(startswith(header, "bytes="), "");
    _cleanup_free_ char *start = xstrndup(range, strcspn(range, "-")), *extent = NULL;
    uint64_t offset = 0;

    if (!streq(range + strlen(start), "-") || parse_uint(start, &offset) < 0 || offset >= size)
        offset = 0;

    http_on_closed(request, on_closed, userdata);
    respond(request, offset > 0 ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK, "application/octet-stream",
            MHD_create_response_from_callback(size - offset, STREAM_BLOCK_SIZE, read_file_part,
                                              xmemdup(&(FilePart){.fd = fd, .offset = offset}, sizeof(FilePart)),
                                              close_file_part));
    extent = xasprintf("bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, offset, size - 1, size);
    if (offset > 0)
        MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONTENT_RANGE, extent);
}

static ssize_t read_stream(void *userdata, uint64_t position, char *target, size_t room) {
    HttpRequest *request = userdata;
    size_t size;

    if (request->stream.size == 0 && request->on_drained)
        request->on_drained(request->stream_userdata);

    size = MIN(room, request->stream.size);
    if (size == 0 && request->stream_ended)
        return request->stream_is_whole ? MHD_CONTENT_READER_END_OF_STREAM : MHD_CONTENT_READER_END_WITH_ERROR;
    if (size == 0) {
        suspend(request);
        return 0;
    }

    memcpy(target, request->stream.data, size);
    buffer_consume(&request->stream, size);
    return (ssize_t)size;
}

void http_stream_start(HttpRequest *request, const char *content_type, Callback on_drained, Callback on_closed,
                       void *userdata) {
    /* A reader may stall for as long as it likes, as it may on a pipe. Keep-alives find one that has vanished. */
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    request->stream = BUFFER(SIZE_MAX / 2);
    request->on_drained = on_drained;
    request->on_closed = on_closed;
    request->stream_userdata = userdata;
    respond(request, MHD_HTTP_OK, content_type,
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_SIZE, read_stream, request, NULL));
}

void http_stream_write(HttpRequest *request, const void *data, size_t size) {
    buffer_append(&request->stream, data, size);
    resume(request);
}

size_t http_stream_backlog(const HttpRequest *request) {
    return request->stream.size;
}

void http_stream_keep_short(HttpRequest *request) {
    setsockopt(state_of(request->connection)->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){2 * STREAM_BLOCK_SIZE},
               sizeof(int));
}

void http_stream_end(HttpRequest *request, bool is_whole) {
    request->stream_is_whole = is_whole;
    request->stream_ended = true;
    request->on_drained = request->on_closed = NULL;
    resume(request);
}

static enum MHD_Result queue_response(HttpRequest *request) {
    struct MHD_Response *response = TAKE_PTR(request->response);
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);

    MHD_destroy_response(response);
    return result;
}

/* A connection that is held back stays even if it is dropped as a stranger's, so those have a limit. */
static bool hold_back(HttpRequest *request) {
    HttpServer *server = request->server;
    bool is_stranger = !http_is_admitted(request);

    if (!TAKE_VALUE(request->is_delayed, false) || (is_stranger && server->delayed_strangers >= server->strangers_max))
        return false;

    server->delayed_strangers += is_stranger;
    vector_push(&server->delayed, request);
    return true;
}

static enum MHD_Result take_body(HttpRequest *request, const char *data, size_t size) {
    request->received += size;
    if (request->received > request->limit)
        request->body_result = -EFBIG;

    if (request->response || request->body_result < 0)
        return request->received <= request->limit + DISCARD_MAX ? MHD_YES : MHD_NO;

    request->body_result =
        request->body_path ? write_all(request->body_fd, data, size) : buffer_append(&request->body, data, size);
    return MHD_YES;
}

/* An answer can be given before the body or after it, but not during it. */
static enum MHD_Result end_head(HttpRequest *request) {
    if (request->response && (announced_size(request) > DISCARD_MAX || http_header(request, MHD_HTTP_HEADER_EXPECT)))
        return queue_response(request);
    return MHD_YES;
}

static enum MHD_Result on_access(void *userdata, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data, size_t *size,
                                 void **context) {
    HttpRequest *request = *context;
    HttpServer *server = userdata;

    if (!request) {
        *context = request = new0(HttpRequest);
        *request = (HttpRequest){
            .server = server,
            .connection = connection,
            .method = method,
            .path = path,
            .body_fd = -1,
        };
        if (head_guard_end_head(state_of(connection)->guard, connection))
            server->on_headers(request, server->userdata);
        else
            http_respond(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "application/json",
                         server->long_head_reply);

        if (!request->is_deferred)
            return end_head(request);

        suspend(request);
        return MHD_YES;
    }
    if (TAKE_VALUE(request->is_deferred, false))
        return end_head(request);

    if (*size > 0 && request->sink.on_data) {
        *size -= request->sink.on_data(data, *size, request->sink.userdata);
        if (*size > 0)
            suspend(request);
        return MHD_YES;
    }
    if (*size > 0)
        return take_body(request, data, TAKE_VALUE(*size, 0));

    if (!request->response && !TAKE_VALUE(request->delivered, true)) {
        if (request->sink.on_end)
            request->sink.on_end(request->sink.userdata);
        else
            server->on_body(request, server->userdata);
    }
    if (request->response && !hold_back(request))
        return queue_response(request);

    suspend(request);
    return MHD_YES;
}

static void on_completed(void *userdata, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode why) {
    _cleanup_free_ HttpRequest *request = TAKE_PTR(*context);

    if (!request)
        return;

    if (http_is_admitted(request))
        turnstile_note_service(&request->server->turnstile, state_of(connection)->origin);

    head_guard_expect_head(state_of(connection)->guard);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)HTTP_IDLE_TIMEOUT_SEC);
    if (request->sink.on_lost && !request->delivered)
        request->sink.on_lost(request->sink.userdata);
    if (request->on_closed)
        request->on_closed(request->stream_userdata);
    if (request->response)
        MHD_destroy_response(request->response);

    closep(&request->body_fd);
    scratch_removep(&request->body_path);
    buffer_done(&request->body);
    buffer_done(&request->stream);
    strings_done(&request->headers);
    if (request->on_released)
        request->on_released(request->release_userdata);
}

static Connection *open_connection(HttpServer *server, struct MHD_Connection *opened) {
    Connection *connection = new0(Connection);

    connection->fd = MHD_get_connection_info(opened, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->origin = socket_origin(connection->fd);
    if (server->long_head_reply)
        connection->guard = head_guard_new(opened, HTTP_HEAD_SIZE_MAX, server->long_head_reply);
    if (server->identity.key)
        handshakes_add(&server->handshakes, opened);
    add_stranger(server, connection);
    return connection;
}

static void close_connection(HttpServer *server, Connection *connection) {
    if (connection->on_closed)
        connection->on_closed(connection->userdata);
    else
        strangers_forget(&server->strangers, connection->fd);
    if (!connection->on_closed && server->strangers_max > 0)
        turnstile_note_waste(&server->turnstile, connection->origin);
    free(connection->guard);
    free(connection);
}

static void on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code) {
    HttpServer *server = userdata;

    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = open_connection(server, connection);
        return;
    }

    handshakes_forget(&server->handshakes, connection);
    close_connection(server, TAKE_PTR(*context));
}

static void on_tick(void *userdata) {
    HttpServer *server = userdata;

    strangers_drop_late(&server->strangers);
    VECTOR_FOREACH(HttpRequest, request, &server->delayed)
        resume(request);
    vector_done(&server->delayed);
    server->delayed_strangers = 0;
}

/* A NUL would cut a name short, and so turn it into another. Left as "%00", it matches nothing. */
static size_t unescape(void *userdata, struct MHD_Connection *connection, char *text) {
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

/* libmicrohttpd asks for a certificate without saying for which server. */
static const HttpServer *running;

/* libmicrohttpd does one step for each connection in a run, such as sending 16 KiB. So it gets several runs a turn, or
 * a long reply would wait as many times for all the loop's other work. */
static void run(void *userdata) {
    HttpServer *server = userdata;
    usec_t deadline = now_monotonic() + TURN_USEC;
    MHD_UNSIGNED_LONG_LONG timeout_msec;
    bool has_timeout;

    running = server;
    do {
        MHD_run(server->daemon);
        handshakes_suspend_stalled(&server->handshakes);
        has_timeout = MHD_get_timeout(server->daemon, &timeout_msec) == MHD_YES;
    } while (has_timeout && timeout_msec == 0 && now_monotonic() < deadline);

    if (has_timeout)
        watch_arm(&server->timer, MIN(timeout_msec, 1000) * USEC_PER_MSEC);
}

void http_server_take(HttpServer *server, int fd) {
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof(peer);

    /* It closes the descriptor if it fails. */
    getpeername(fd, (struct sockaddr *)&peer, &size);
    MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, size);
    watch_arm(&server->timer, 0);
}

static void on_accepted(int fd, void *server) {
    http_server_take(server, fd);
}

static int give_certificate(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                            const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                            gnutls_pcert_st **ret_certificate, unsigned *ret_count, gnutls_privkey_t *ret_key) {
    *ret_certificate = running->identity.chain;
    *ret_count = running->identity.chain_length;
    *ret_key = running->identity.key;
    return 0;
}

void http_server_stop(HttpServer *server) {
    handshakes_done(&server->handshakes);
    watch_stop(&server->io);
    watch_stop(&server->timer);
    watch_stop(&server->tick);
    if (server->daemon) {
        turnstile_stop(&server->turnstile);
        MHD_stop_daemon(TAKE_PTR(server->daemon));
    }
    strangers_done(&server->strangers);
}

int http_server_start(HttpServer *server, sd_event *event, int listen_fd, Error *error) {
    unsigned connections_max = server->connections_max > 0 ? server->connections_max : HTTP_CONNECTIONS_MAX;
    struct MHD_OptionItem tls[] = {
        {.option = MHD_OPTION_HTTPS_CERT_CALLBACK, .ptr_value = (void *)give_certificate},
        {.option = MHD_OPTION_HTTPS_PRIORITIES, .ptr_value = TLS_PRIORITIES},
        {.option = MHD_OPTION_END},
    };

    /* Connections inherit these. */
    setsockopt(listen_fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(listen_fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){HTTP_IDLE_TIMEOUT_SEC}, sizeof(int));
    setsockopt(listen_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | (server->identity.key ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_access, server, MHD_OPTION_ARRAY, tls + (server->identity.key ? 0 : ELEMENTSOF(tls) - 1),
        MHD_OPTION_STRICT_FOR_CLIENT, 1, MHD_OPTION_CONNECTION_LIMIT, connections_max, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)HTTP_IDLE_TIMEOUT_SEC, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
    if (!server->daemon)
        return error_set(error, -EIO, "cannot start the HTTP server");

    watch_fd(&server->io, event, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, run, server);
    watch_timer(&server->timer, event, run, server);
    watch_every(&server->tick, event, USEC_PER_SEC, on_tick, server);

    server->handshakes = (Handshakes){.event = event, .wake = &server->timer};
    server->turnstile = (Turnstile){.listen_fd = listen_fd, .on_connection = on_accepted, .userdata = server};
    if (listen_fd >= 0)
        turnstile_start(&server->turnstile, event);
    return 0;
}
