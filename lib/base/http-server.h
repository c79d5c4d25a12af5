/* An HTTPS server on the event loop, over libmicrohttpd.
 *
 * `on_headers` either responds or says what body it will take. `on_body` follows once that has arrived.
 * A request lives until it is responded to, which may be any time later. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/http-handshakes.h"
#include "lib/base/loop.h"
#include "lib/base/tls-identity.h"
#include "lib/base/turnstile.h"
#include "lib/base/vector.h"

#define HTTP_HEAD_SIZE_MAX (64 * KIB)
#define HTTP_CONNECTIONS_MAX 6400
#define HTTP_IDLE_TIMEOUT_SEC 120

typedef struct HttpRequest HttpRequest;

typedef struct HttpServer {
    TlsIdentity identity; /* zeroed for plain HTTP; it may be replaced at any time */
    const char *upload_folder;
    void (*on_headers)(HttpRequest *request, void *userdata);
    void (*on_body)(HttpRequest *request, void *userdata);
    void *userdata;
    unsigned connections_max; /* 0 for HTTP_CONNECTIONS_MAX */
    unsigned strangers_max;   /* of those, that may be open without http_admit(); 0 for any number */

    /* JSON for a head past HTTP_HEAD_SIZE_MAX, under TLS; NULL for the library's own page. */
    const char *long_head_reply;

    struct MHD_Daemon *daemon;
    Watch io, timer, tick;
    Turnstile turnstile;
    Handshakes handshakes;
    Strangers strangers;
    Vector delayed; /* requests */
    size_t delayed_strangers;
} HttpServer;

/* The caller has filled in the first group of fields. Takes `listen_fd`, which is -1 for a server that is handed its
 * connections. */
int http_server_start(HttpServer *server, sd_event *event, int listen_fd, Error *error);

/* Takes `fd`. */
void http_server_take(HttpServer *server, int fd);

/* Only for a server that has left no request waiting. Takes one that was never started. */
void http_server_stop(HttpServer *server);

const char *http_method(const HttpRequest *request);
const char *http_path(const HttpRequest *request);

/* A pattern has up to two "*"s, and each matches one segment. What they matched replaces `*first` and `*second`. */
bool http_path_matches(const HttpRequest *request, const char *pattern, char **first, char **second);

/* The token in its Authorization header, or "". */
const char *http_bearer(const HttpRequest *request);

/* NULL if absent. */
const char *http_header(const HttpRequest *request, const char *name);
const char *http_cookie(const HttpRequest *request, const char *name);
const char *http_query(const HttpRequest *request, const char *name);

/* The names that start with `prefix`, in any letter case. The list owns them. */
Vector http_list_headers(const HttpRequest *request, const char *prefix);

/* The request's connection is a stranger's no more; see strangers.h. `on_closed` is called when it ends, or is
 * expelled. */
void http_admit(HttpRequest *request, Callback on_closed, void *userdata);
bool http_is_admitted(const HttpRequest *request);

/* Makes it a stranger's again. */
void http_expel(HttpRequest *request);

/* Holds the response that is yet to be given back for up to a second, so that a client which asks again at once costs
 * little. */
void http_delay_response(HttpRequest *request);

/* The size that the request's head gives for its body, or `fallback` for one that comes in chunks. */
uint64_t http_expected_size(const HttpRequest *request, uint64_t fallback);

/* libmicrohttpd does not watch a connection that waits for its response. */
bool http_client_has_gone(const HttpRequest *request);

/* Breaks the connection off, as if the client had gone. */
void http_hang_up(const HttpRequest *request);

/* Fails for a query parameter that is given twice, or is not in `known`. That ends with NULL, and may itself be NULL.
 */
int http_check_query(const HttpRequest *request, const char *const *known, Error *error);

/* An index into `choices`, which ends with NULL. It is 0 if the parameter is absent. */
int http_query_choice(const HttpRequest *request, const char *name, const char *const *choices, Error *error);

/* Leaves `ret` as it is if the parameter is absent. */
int http_query_flag(const HttpRequest *request, const char *name, bool *ret, Error *error);

/* For `on_headers`: it will respond, or say what body it takes, only later. */
void http_defer(HttpRequest *request);

/* A body is kept in memory, or with `to_file` in a file that goes when the request does. -EFBIG if the
 * headers already announce more than `limit`. */
int http_accept_body(HttpRequest *request, uint64_t limit, bool to_file, Error *error);

/* Calls back when the request has ended, in whatever way, and its body is gone. */
void http_on_released(HttpRequest *request, Callback on_released, void *userdata);

/* Takes a body as it arrives, with no limit on its size or its pauses. The server's `on_body` is not called. */
typedef struct HttpSink {
    size_t (*on_data)(const void *data, size_t size, void *userdata); /* gives how much it had room for */
    Callback on_end;
    Callback on_lost; /* instead of `on_end`, and then the request is gone */
    void *userdata;
} HttpSink;

void http_accept_stream(HttpRequest *request, const HttpSink *sink);

/* Both say that the sink has room again. The second also restores the idle timeout, for a body that nobody wants any
 * more. */
void http_sink_resume(HttpRequest *request);
void http_sink_hurry(HttpRequest *request);

/* Fails if the body turned out too large, or could not be stored. */
int http_check_body(const HttpRequest *request, Error *error);
Buffer *http_body(HttpRequest *request);
const char *http_body_path(const HttpRequest *request);

/* For the response that is yet to be given. */
void http_add_header(HttpRequest *request, const char *name, const char *value);
void http_respond(HttpRequest *request, unsigned status, const char *content_type, const char *text);
void http_respond_bytes(HttpRequest *request, unsigned status, const char *content_type, const void *data, size_t size);
void http_redirect(HttpRequest *request, const char *location);

/* Calls back once that response has left, or its client has. */
void http_on_closed(HttpRequest *request, Callback on_closed, void *userdata);

/* Takes `fd`. Of ranges it knows "bytes=N-", which resumes a download. `on_closed` is called when that is over, whole
 * or not, and may be NULL. */
void http_respond_file(HttpRequest *request, int fd, uint64_t size, Callback on_closed, void *userdata);

/* A 200 whose body is written over time. `on_drained` is called when all that was written has left.
 * `on_closed` is called if the client goes away first, and then the request is gone. */
void http_stream_start(HttpRequest *request, const char *content_type, Callback on_drained, Callback on_closed,
                       void *userdata);
void http_stream_write(HttpRequest *request, const void *data, size_t size);
size_t http_stream_backlog(const HttpRequest *request);

/* Keeps the kernel from taking much more than is on its way, so that little is lost with this host. */
void http_stream_keep_short(HttpRequest *request);

/* One that is not whole is broken off, so that the client can tell. */
void http_stream_end(HttpRequest *request, bool is_whole);
