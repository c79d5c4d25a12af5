/* Checks the Host of each request on a plain HTTP connection. One that is kept alive to a shared address could
 * otherwise ask for any site there. It only peeks, and clears what it has checked for the flow to pass on. */
#pragma once

#include "lib/policy/greeting.h"
#include "node-agent/gateway/filter/flow.h"

/* What comes next from the client. */
typedef enum Expecting {
    EXPECT_ANYTHING,
    EXPECT_HEAD,
    EXPECT_CHUNK,
    EXPECT_CHUNK_END,
    EXPECT_UPGRADE, /* nothing, until the server has said whether it switches protocols */
} Expecting;

typedef struct Inspector {
    Flow *up;
    Expecting expecting;
    bool has_no_tunnel; /* the server is a proxy, which gets one request and then closes */
} Inspector;

/* With the first request's head, which the caller has checked. */
void inspector_start(Inspector *inspector, const HttpHead *head);

/* From then on everything passes. */
void inspector_stop(Inspector *inspector);

/* Whether the client has sent something that waits to be checked. */
bool inspector_is_due(const Inspector *inspector);

/* -EBADMSG for a request that is malformed, or is not for `host`. */
int inspector_advance(Inspector *inspector, const char *host);
