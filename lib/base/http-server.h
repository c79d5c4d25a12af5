/* An HTTPS server on the event loop, over libmicrohttpd.
 *
 * `on_headers` either responds or says what body it will take. `on_body` follows once that has arrived.
 * A request lives until it is responded to, which may be any time later. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#define HTTP_HEAD_SIZE_MAX (64 * KIB)
#define HTTP_CONNECTIONS_MAX 4096
#define HTTP_IDLE_TIMEOUT_SEC 120

typedef struct HttpRequest HttpRequest;

typedef struct HttpServer {
    const char *certificate, *key; /* PEM; NULL for plain HTTP */
    const char *upload_folder;
    void (*on_headers)(HttpRequest *request, void *userdata);
    void (*on_body)(HttpRequest *request, void *userdata);
    void *userdata;
    unsigned connections_max; /* 0 for HTTP_CONNECTIONS_MAX */

    /* JSON for a head past HTTP_HEAD_SIZE_MAX, under TLS; NULL for the library's own page. */
    const char *long_head_reply;

    struct MHD_Daemon *daemon;
    Watch io, timer;
} HttpServer;

/* The caller has filled in the first group of fields. Takes `listen_fd`. */
int http_server_start(HttpServer *server, sd_event *event, int listen_fd, Error *error);

/* For the connections that follow. A process has one certificate at a time, for all its servers. */
int http_set_certificate(const char *certificate, const char *key, Error *error);

/* Only for a server that has left no request waiting. Takes one that was never started. */
void http_server_stop(HttpServer *server);

const char *http_method(const HttpRequest *request);
const char *http_path(const HttpRequest *request);

/* NULL if absent. */
const char *http_header(const HttpRequest *request, const char *name);
const char *http_cookie(const HttpRequest *request, const char *name);
const char *http_query(const HttpRequest *request, const char *name);

/* libmicrohttpd does not watch a connection that waits for its response. */
bool http_client_has_gone(const HttpRequest *request);

/* Breaks the connection off, as if the client had gone. */
void http_hang_up(const HttpRequest *request);

/* The first query parameter that is not in `known`, which ends with NULL and may itself be NULL. */
const char *http_unknown_query(const HttpRequest *request, const char *const *known);

/* A body is kept in memory, or with `to_file` in a file that goes when the request does. -EFBIG if the
 * headers already announce more than `limit`. */
int http_accept_body(HttpRequest *request, uint64_t limit, bool to_file, Error *error);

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

/* One that is not whole is broken off, so that the client can tell. */
void http_stream_end(HttpRequest *request, bool is_whole);
