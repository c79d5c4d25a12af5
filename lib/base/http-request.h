/* A request's state. It is private to http-server.c and http-request.c. */
#pragma once

#include <microhttpd.h>

#include "lib/base/http-server.h"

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
