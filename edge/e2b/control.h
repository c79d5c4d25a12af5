/* Runs the calls of E2B's control API, so that no caller takes the workers from the others. */
#pragma once

#include "edge/e2b/control-call.h"
#include "lib/base/http-server.h"
#include "lib/base/map.h"
#include "lib/base/worker.h"

#define CONTROL_BODY_SIZE_MAX (128 * KIB)
#define CONTROL_CALLS_MAX 4096
#define CONTROL_CALLS_PER_TOKEN_MAX 256

typedef struct Control {
    /* Set by the caller. */
    const char *coordinator, *domain;

    sd_event *event;
    Worker *usual, *slow, *unproven; /* the last is for tokens that the coordinator has not accepted yet */
    Map callers;                     /* by the token's digest */
    size_t count;
    Watch tick;
} Control;

void e2b_control_start(Control *control, sd_event *event);

/* NULL if the request is for none. */
const ControlRoute *control_route_find(const HttpRequest *http);

/* After the body. It sees to it that the request is answered. */
void control_serve(Control *control, const ControlRoute *route, HttpRequest *http);
