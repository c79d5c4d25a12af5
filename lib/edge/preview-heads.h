/* What a preview does to the head of a request, and of the guest's response. This is pure.
 *
 * A connection carries one request, so that each is judged by itself and no body needs to be parsed. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/edge/port-label.h"
#include "lib/policy/http-head.h"

/* No other host can set a cookie with this prefix. */
#define PREVIEW_COOKIE "__Host-refit-preview"
#define PREVIEW_KEY_HEADER "Refit-Preview-Key"
#define PREVIEW_KEY_PARAMETER "refit_key"
#define PREVIEW_KEY_LENGTH 32

typedef struct PreviewRequest {
    Buffer head; /* for the guest, which is never shown the key */
    char key[PREVIEW_KEY_LENGTH + 1];
    char port_key[PORT_KEY_LENGTH_MAX + 1];
    char *target; /* if the key was in the URL: that without it; else NULL */
    bool has_cookie_key;
    bool is_foreign; /* a page of another origin has made it, and it is no plain navigation */
} PreviewRequest;

/* `data` is what http_head_read() has accepted as `head`. */
PreviewRequest preview_request_read(const char *data, const HttpHead *head);
void preview_request_set_host(PreviewRequest *request, const char *host);
void preview_request_done(PreviewRequest *request);

/* Appends the response's head to `out`, and gives how much of `data` that was. Else -EAGAIN or -EBADMSG. */
ssize_t preview_response_rewrite(const char *data, size_t size, Buffer *out, bool *ret_is_final);
