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

struct HttpRequest {
    HttpServer *server;
    struct MHD_Connection *connection;
    const char *method, *path;
    bool suspended, delivered;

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

const char *http_header(const HttpRequest *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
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

bool http_client_has_gone(const HttpRequest *request) {
    struct pollfd client = {
        .fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .events = POLLRDHUP,
    };

    return poll(&client, 1, 0) > 0;
}

void http_hang_up(const HttpRequest *request) {
    shutdown(MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, SHUT_RDWR);
}

typedef struct QuerySearch {
    const char *const *known;
    const char *unknown;
} QuerySearch;

static enum MHD_Result check_query(void *userdata, enum MHD_ValueKind kind, const char *key, const char *value) {
    QuerySearch *search = userdata;

    for (const char *const *known = search->known; known && *known; known++)
        if (streq(*known, key))
            return MHD_YES;

    search->unknown = key;
    return MHD_NO;
}

const char *http_unknown_query(const HttpRequest *request, const char *const *known) {
    QuerySearch search = {.known = known};

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, check_query, &search);
    return search.unknown;
}

static uint64_t announced_size(const HttpRequest *request) {
    uint64_t size = 0;

    parse_uint(http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH), &size);
    return size;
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
    respond(request, status, content_type,
            MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY));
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
        if (head_guard_end_head(connection))
            server->on_headers(request, server->userdata);
        else
            http_respond(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "application/json",
                         server->long_head_reply);

        /* An answer can be given before the body or after it, but not during it. */
        if (request->response &&
            (announced_size(request) > DISCARD_MAX || http_header(request, MHD_HTTP_HEADER_EXPECT)))
            return queue_response(request);
        return MHD_YES;
    }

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
    if (request->response)
        return queue_response(request);

    suspend(request);
    return MHD_YES;
}

static void on_completed(void *userdata, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode why) {
    _cleanup_free_ HttpRequest *request = TAKE_PTR(*context);

    if (!request)
        return;

    head_guard_expect_head(connection);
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
}

static void on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code) {
    const HttpServer *server = userdata;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        free(TAKE_PTR(*context));
    else if (server->long_head_reply)
        *context = head_guard_new(connection, HTTP_HEAD_SIZE_MAX, server->long_head_reply);
}

/* A NUL would cut a name short, and so turn it into another. Left as "%00", it matches nothing. */
static size_t unescape(void *userdata, struct MHD_Connection *connection, char *text) {
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

static void run(void *userdata) {
    HttpServer *server = userdata;
    MHD_UNSIGNED_LONG_LONG timeout_msec;

    MHD_run(server->daemon);
    if (MHD_get_timeout(server->daemon, &timeout_msec) == MHD_YES)
        watch_arm(&server->timer, MIN(timeout_msec, 1000) * USEC_PER_MSEC);
}

static gnutls_pcert_st *current_certificate;
static gnutls_privkey_t current_key;

/* Returns GnuTLS's own codes. The ones that are replaced are not freed, because a handshake may still have them. */
static int import_certificate(const char *certificate, const char *key) {
    const gnutls_datum_t public = {.data = (unsigned char *)certificate, .size = strlen(certificate)};
    const gnutls_datum_t private = {.data = (unsigned char *)key, .size = strlen(key)};
    int r;

    current_certificate = new0(gnutls_pcert_st);
    r = gnutls_pcert_import_x509_raw(current_certificate, &public, GNUTLS_X509_FMT_PEM, 0);
    if (r < 0)
        return r;

    r = gnutls_privkey_init(&current_key);
    if (r < 0)
        return r;

    return gnutls_privkey_import_x509_raw(current_key, &private, GNUTLS_X509_FMT_PEM, NULL, 0);
}

int http_set_certificate(const char *certificate, const char *key, Error *error) {
    int r = import_certificate(certificate, key);

    if (r < 0)
        return error_set(error, -EIO, "cannot use the TLS certificate and key: %s", gnutls_strerror(r));
    return 0;
}

static int give_certificate(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                            const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                            gnutls_pcert_st **ret_certificate, unsigned *ret_count, gnutls_privkey_t *ret_key) {
    *ret_certificate = current_certificate;
    *ret_count = 1;
    *ret_key = current_key;
    return 0;
}

void http_server_stop(HttpServer *server) {
    watch_stop(&server->io);
    watch_stop(&server->timer);
    if (server->daemon)
        MHD_stop_daemon(TAKE_PTR(server->daemon));
}

int http_server_start(HttpServer *server, sd_event *event, int listen_fd, Error *error) {
    unsigned connections_max = server->connections_max > 0 ? server->connections_max : HTTP_CONNECTIONS_MAX;
    struct MHD_OptionItem tls[] = {
        {.option = MHD_OPTION_HTTPS_CERT_CALLBACK, .ptr_value = (void *)give_certificate},
        {.option = MHD_OPTION_HTTPS_PRIORITIES, .ptr_value = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {.option = MHD_OPTION_END},
    };

    if (server->key) {
        int r = http_set_certificate(server->certificate, server->key, error);

        if (r < 0)
            return r;
    }

    /* Connections inherit these. */
    setsockopt(listen_fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(listen_fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){HTTP_IDLE_TIMEOUT_SEC}, sizeof(int));
    setsockopt(listen_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (server->key ? MHD_USE_TLS : 0), 0, NULL, NULL, on_access, server,
        MHD_OPTION_LISTEN_SOCKET, listen_fd, MHD_OPTION_ARRAY, tls + (server->key ? 0 : ELEMENTSOF(tls) - 1),
        MHD_OPTION_STRICT_FOR_CLIENT, 1, MHD_OPTION_CONNECTION_LIMIT, connections_max, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)HTTP_IDLE_TIMEOUT_SEC, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
    if (!server->daemon)
        return error_set(error, -EIO, "cannot start the HTTPS server; check its certificate and key");

    watch_fd(&server->io, event, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, run, server);
    watch_timer(&server->timer, event, run, server);
    return 0;
}
