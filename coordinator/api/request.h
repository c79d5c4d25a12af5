/* One request, and its route. */
#pragma once

#include "coordinator/api/api.h"

typedef struct Request Request;

/* Answers with what a PendingCall gave, which is no failure. It returns what a route's handler would. */
typedef int (*Renderer)(Request *request, int result, const void *outcome);

struct Request {
    Api *api;
    HttpRequest *http;
    const struct Route *route;
    char *parameter, *second_parameter; /* what the route's "*"s matched */
    Document body;
    Error error;

    Caller caller;
    char *action, *arguments; /* which the caller points to */

    PendingCall call;
    Renderer render;

    BulkTurn *turn;       /* NULL unless its route is bulk */
    usec_t download_usec; /* monotonic: when its file began to leave */
};

typedef struct Route {
    const char *method; /* NULL ends a table */
    const char *path;

    /* Checked before the body is accepted. A route that only reads has no other check. */
    Permission permission;

    /* Fails with an error to send back. Or else sees to it that the request is answered, now or later. */
    int (*handle)(Request *request);

    const char *const *query; /* the parameters that it knows */
    uint64_t upload_limit;    /* if not 0, the body is a file */
    uint64_t body_limit;      /* if not 0, for a body in memory that may be larger than usual */

    /* May refuse such a file before it is sent, or lower its limit. May be NULL. */
    int (*check_upload)(Request *request, uint64_t *limit);

    bool is_follow_up; /* it serves a task that was admitted already */
    bool is_gauge;     /* see reply.h */
    bool is_bulk;      /* it waits for its turn; see bulk.h */
    bool streams_body; /* `handle` is called before the body, and takes it as it comes */
} Route;

#define QUERY(...) ((const char *const[]){__VA_ARGS__, NULL})

Request *request_new(Api *api, HttpRequest *http);

/* Every reply does this. It is for a handler that answers through request->http itself. */
void request_free(Request *request);

/* From now on, the request's call is abandoned soon after its client has gone. */
void request_watch_client(Request *request);

/* Puts the route, the query and as much of the body as has been parsed into the caller, for the audit log. */
void request_describe_action(Request *request);
