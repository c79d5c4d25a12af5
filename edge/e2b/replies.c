#include "edge/e2b/replies.h"

#include "lib/base/text.h"

#define FRAME_ENDS_STREAM 2

typedef struct __attribute__((packed)) FrameHead {
    uint8_t flags;
    uint32_t size; /* big-endian */
} FrameHead;

typedef struct FailureName {
    int failure;
    unsigned status;
    const char *code; /* Connect's */
} FailureName;

static const FailureName failure_names[] = {
    {-EINVAL, 400, "invalid_argument"},
    {-EBADMSG, 400, "invalid_argument"},
    {-EFBIG, 400, "invalid_argument"},
    {-EISDIR, 400, "invalid_argument"},
    {-ENAMETOOLONG, 400, "invalid_argument"},
    {-ENOTEMPTY, 400, "invalid_argument"},
    {-ENOKEY, 401, "unauthenticated"},
    {-EACCES, 403, "permission_denied"},
    {-EPERM, 403, "permission_denied"},
    {-EROFS, 403, "permission_denied"},
    {-ENOENT, 404, "not_found"},
    {-ENOTDIR, 404, "not_found"},
    {-ESRCH, 404, "not_found"},
    {-EEXIST, 409, "already_exists"},
    {-EAGAIN, 429, "resource_exhausted"},
    {-EDQUOT, 429, "resource_exhausted"},
    {-ETOOMANYREFS, 429, "resource_exhausted"},
    {-EUSERS, 429, "resource_exhausted"},
    {-ENOSYS, 501, "unimplemented"},
    {FAILURE_NOT_RUNNING, 502, "unavailable"},
    {-ECANCELED, 503, "aborted"},
    {-ENOTCONN, 503, "aborted"},
    {-ETIMEDOUT, 504, "deadline_exceeded"},
    {-ENOSPC, 507, "internal"},
    {0, 500, "internal"},
};

static const FailureName *name_failure(int failure) {
    const FailureName *name = failure_names;

    while (name->failure != failure && name->failure != 0)
        name++;
    return name;
}

void reply_json(HttpRequest *http, unsigned status, json_t *body) {
    _cleanup_free_ char *text = body ? json_format(body, false) : NULL;

    json_decref(body);
    if (status == 429) {
        http_add_header(http, "Retry-After", "1");
        http_delay_response(http);
    }
    http_respond(http, status, "application/json", text_or(text, ""));
}

void reply_status(HttpRequest *http, unsigned status, const char *message) {
    reply_json(http, status, JSON_OBJECT({"code", json_count(status)}, {"message", json_text(message)}));
}

void reply_failure(HttpRequest *http, int failure, const char *message) {
    reply_status(http, name_failure(failure)->status, message);
}

static json_t *describe_failure(int failure, const char *message) {
    return JSON_OBJECT({"code", json_text(name_failure(failure)->code)}, {"message", json_text(message)});
}

void reply_call_failure(HttpRequest *http, int failure, const char *message) {
    reply_json(http, name_failure(failure)->status, describe_failure(failure, message));
}

static void write_frame(HttpRequest *http, uint8_t flags, json_t *message) {
    _cleanup_free_ char *text = json_format(message, false);
    const FrameHead head = {.flags = flags, .size = htobe32((uint32_t)strlen(text))};

    json_decref(message);
    http_stream_write(http, &head, sizeof(head));
    http_stream_write(http, text, strlen(text));
}

void stream_send(HttpRequest *http, json_t *message) {
    write_frame(http, 0, message);
}

void stream_finish(HttpRequest *http, int failure, const char *message) {
    write_frame(http, FRAME_ENDS_STREAM,
                failure < 0 ? JSON_OBJECT({"error", describe_failure(failure, message)}) : json_object());
    http_stream_end(http, true);
}

int frame_read(const Buffer *body, json_t **ret, Error *error) {
    FrameHead head = {0};

    memcpy(&head, text_or(body->data, ""), MIN(body->size, sizeof(head)));
    if (head.flags != 0 || body->size != sizeof(head) + be32toh(head.size))
        return error_set(error, -EINVAL, "the body must be one frame of Connect's, and not compressed");
    return json_parse("the request", body->data + sizeof(head), body->size - sizeof(head), ret, error);
}
