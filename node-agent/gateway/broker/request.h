/* A guest's request: its head, taken apart so that another can be built from checked pieces, and its body's framing.
 * This is pure. */
#pragma once

#include "lib/base/vector.h"
#include "lib/policy/greeting.h"
#include "node-agent/protocol/task-token.h"

typedef struct Header {
    const char *name, *value;
} Header;

typedef struct Request {
    char *text; /* all else points into it */
    const char *method, *target;
    Header *headers; /* only those that may be passed on */
    size_t header_count;
    uint16_t port; /* in its Host */

    bool is_old; /* HTTP/1.0 */
    bool keeps_alive, expects_continue, upgrades, is_encoded, is_chunked;
    uint64_t body_size;

    uint64_t body_left; /* of this chunk */
    enum {
        BODY_DATA,
        BODY_CHUNK_END,
        BODY_CHUNK,
        BODY_DONE
    } body_stage;
} Request;

/* `data` is what http_head_read() has accepted as `head`. */
Request request_parse(const char *data, const HttpHead *head);
void request_done(Request *request);

/* Steps `*offset` over any framing, and gives how much of the body lies there. 0 at its end, and else -EAGAIN or
 * -EBADMSG. What is used of it is then told to request_body_take(). */
ssize_t request_body_peek(Request *request, const char *data, size_t size, size_t *offset);
void request_body_take(Request *request, size_t size, size_t *offset);

/* A token, and what stands around it in a header's value. */
typedef struct Credential {
    TaskToken token;
    bool is_basic;
    char before[256], after[256];
} Credential;

/* It may be the whole value, follow a scheme such as Bearer, or be either half of Basic. */
bool credential_find(const char *value, Credential *ret);

/* "NAME: VALUE", with the key in the token's place. The caller wipes it. */
char *credential_fill(const Credential *credential, const char *name, const char *key);
