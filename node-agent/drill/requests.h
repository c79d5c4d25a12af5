/* Just enough of a client for a drill's own decoys, in a static program that can lean on nothing in the image. */
#pragma once

#include "lib/base/buffer.h"

typedef struct DrillRequest {
    const char *host;
    uint16_t port;
    const char *path;
    const char *key;    /* if set, the request goes over TLS */
    size_t upload_size; /* if not 0, it is a PUT */
} DrillRequest;

/* 0 if the name has no address. */
uint32_t drill_look_up(const char *host);

/* The reply's status, or 0 if there was none. The whole reply is added to `reply`. */
unsigned drill_request(const DrillRequest *request, Buffer *reply);
