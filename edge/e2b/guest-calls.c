#include "edge/e2b/guest-calls.h"

#include "edge/e2b/entries.h"
#include "edge/e2b/replies.h"
#include "edge/e2b/streams.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/edge/port-label.h"
#include "lib/edge/task-replies.h"
#include "lib/link/ticket.h"

#define KEY_HEADER "X-Access-Token"
#define USER_LENGTH_MAX 128

typedef struct PendingCall {
    GuestCall call;
    Inquirer *inquirer;
} PendingCall;

const GuestRoute *guest_route_find(const HttpRequest *http) {
    const GuestRoute *const tables[] = {process_routes, file_routes};

    ARRAY_FOREACH(table, tables, ELEMENTSOF(tables))
        for (const GuestRoute *route = *table; route->method; route++)
            if (streq(route->method, http_method(http)) && streq(route->path, http_path(http)))
                return route;
    return NULL;
}

static void release(void *userdata) {
    _cleanup_free_ PendingCall *pending = userdata;
    GuestCall *call = &pending->call;

    message_free(call->task.spec);
    document_done(&call->body);
    buffer_done(&call->input);
    free(call->user);
}

static bool is_stream(const GuestCall *call) {
    return call->route->form == FORM_PROCESS || call->route->form == FORM_WATCH;
}

static void refuse(const GuestCall *call, int failure, const char *message) {
    if (is_stream(call))
        stream_refuse(call->http, failure, message);
    else if (call->route->form == FORM_CALL)
        reply_call_failure(call->http, failure, message);
    else
        reply_failure(call->http, failure, message);
}

static void answer(int result, const char *error, Buffer *output, void *userdata) {
    const GuestCall *call = userdata;
    _cleanup_json_ json_t *lines = lines_take(output, true);
    const GuestRoute *route = call->route;

    if (result == -ECANCELED && startswith(error, TASK_REMOVED_TEXT))
        refuse(call, FAILURE_NOT_RUNNING, error);
    else if (result < 0 && !(result == -ENOENT && route->ignores_missing))
        refuse(call, result, error);
    else if (!lines)
        refuse(call, -EIO, "the sandbox's answer makes no sense");
    else
        reply_json(call->http, 200, route->render ? route->render(call, lines) : json_object());
}

static void do_nothing(void *userdata) {
}

/* That the coordinator would let a task start is all that a check of health needs. */
static int start_task(PendingCall *pending, const Permit *permit) {
    GuestCall *call = &pending->call;

    if (permit->failure == -ENOENT || permit->failure == -EBUSY)
        return error_set(&call->error, FAILURE_NOT_RUNNING, "%s", permit->error);
    if (permit->failure < 0)
        return error_set(&call->error, permit->failure, "%s", permit->error);
    if (!nodes_have(pending->inquirer->nodes, permit->whereabouts->node))
        return error_set(&call->error, -ENOTCONN, "this edge is not in touch with the sandbox's node");

    http_admit(call->http, do_nothing, NULL);
    if (call->route->form == FORM_HEALTH) {
        reply_json(call->http, 204, NULL);
        return 0;
    }

    call->task.start.permit = permit;
    return is_stream(call) ? stream_start(pending->inquirer->tasks, call)
                           : reply_to_call(pending->inquirer->tasks, &call->task);
}

static void on_permit(const Permit *permit, void *userdata) {
    PendingCall *pending = userdata;
    int r = start_task(pending, permit);

    if (r < 0)
        refuse(&pending->call, r, pending->call.error.message);
}

static int read_message(GuestCall *call) {
    const char *wanted = is_stream(call) ? CONNECT_STREAM_TYPE : "application/json";
    const Buffer *body = http_body(call->http);
    int r;

    r = http_check_body(call->http, &call->error);
    if (r < 0)
        return r;

    if (!startswith(text_or(http_header(call->http, "Content-Type"), ""), wanted))
        return error_set(&call->error, -ENOSYS, "this call is supported only with Content-Type: %s", wanted);
    if (is_stream(call))
        return frame_read(body, &call->body.root, &call->error);
    return json_parse(call->body.name, body->data, body->size, &call->body.root, &call->error);
}

/* It is in the query, or else is the name of HTTP's basic authentication. */
static int read_user(GuestCall *call) {
    const char *basic = startswith(text_or(http_header(call->http, "Authorization"), ""), "Basic ");
    const char *named = http_query(call->http, "username");
    _cleanup_buffer_ Buffer pair = {0};

    if (basic && base64_decode(basic, &pair) < 0)
        return error_set(&call->error, -ENOKEY, "the header Authorization is not in base64");

    call->user = named ? xstrdup(named) : xstrndup(buffer_text(&pair), strcspn(buffer_text(&pair), ":"));
    if (strlen(call->user) > USER_LENGTH_MAX)
        return error_set(&call->error, -EINVAL, "a user's name can have up to %d bytes", USER_LENGTH_MAX);
    return 0;
}

static int read_sandbox(GuestCall *call, Id *ret) {
    const char *named = text_or(http_header(call->http, "E2b-Sandbox-Id"), "");
    PortLabel label;

    if (port_label_read(text_or(http_header(call->http, "Host"), ""), &label))
        named = label.sandbox.hex;
    if (isempty(named))
        return error_set(&call->error, -EINVAL,
                         "the request names no sandbox; a signed URL works only at an edge with a preview_domain");
    if (!id_is_valid(named))
        return error_set(&call->error, FAILURE_NOT_RUNNING, "there is no sandbox %.64s", named);

    STRING_COPY(ret->hex, named);
    return 0;
}

static void proof_done(KeyProof *proof) {
    free(proof->before);
    free(proof->after);
    free(proof->digest);
}

/* The signature is "v1_" and the SHA-256 of PATH:OPERATION:USER:KEY[:EXPIRY], in base64 with no padding. */
static int read_signature(GuestCall *call, KeyProof *proof) {
    const char *expiry = http_query(call->http, "signature_expiration");
    _cleanup_free_ char *padded = xasprintf("%s=", text_or(startswith(http_query(call->http, "signature"), "v1_"), ""));
    uint8_t digest[DIGEST_LENGTH / 2];
    uint64_t seconds = UINT64_MAX;

    if (base64_decode_exact(padded, digest, sizeof(digest)) < 0 || (expiry && parse_uint(expiry, &seconds) < 0))
        return error_set(&call->error, -ENOKEY, "the signature or its expiry is malformed");
    if (seconds < now_realtime() / USEC_PER_SEC)
        return error_set(&call->error, -ENOKEY, "signature is already expired");

    /* Or the same text could be cut into another path and another user. */
    if (strchr(call->user, ':'))
        return error_set(&call->error, -ENOKEY, "a signed URL cannot name a group");

    key_proof__init(proof);
    proof->before = xasprintf("%s:%s:%s:", call->task.spec->target, call->route->form == FORM_UPLOAD ? "write" : "read",
                              call->user);
    proof->after = xasprintf("%s%s", expiry ? ":" : "", text_or(expiry, ""));
    proof->digest = sodium_bin2hex(xcalloc(DIGEST_LENGTH + 1, 1), DIGEST_LENGTH + 1, digest, sizeof(digest));
    return 0;
}

static int apply(PendingCall *pending) {
    GuestCall *call = &pending->call;
    const char *key = text_or(http_header(call->http, KEY_HEADER), "");
    bool is_signed = isempty(key) && streq(call->route->path, "/files") && http_query(call->http, "signature");
    _cleanup_(proof_done) KeyProof proof = {0};
    Application application = APPLICATION__INIT;
    TaskStart *start = &call->task.start;
    Id sandbox;
    int r;

    r = is_signed ? read_signature(call, &proof) : 0;
    if (r < 0)
        return r;

    if (!is_signed && (isempty(key) || strlen(key) > TICKET_SIZE_MAX))
        return error_set(&call->error, -ENOKEY,
                         "send the sandbox's access token in " KEY_HEADER ", or use a signed URL");

    r = read_sandbox(call, &sandbox);
    if (r < 0)
        return r;

    call->task.spec->outlasts_epoch = true;
    *start = (TaskStart){.id = id_random(), .spec = call->task.spec, .bearer = digest_of(key, strlen(key))};
    application.token = (char *)key;
    application.proof = is_signed ? &proof : NULL;
    application.sandbox = sandbox.hex;
    application.task = start->id.hex;
    application.spec = call->task.spec;
    application.follows_up = tasks_have_attached(pending->inquirer->tasks, sandbox.hex, &start->bearer);
    return inquirer_apply(pending->inquirer, &application, on_permit, pending, &call->error);
}

static int serve(PendingCall *pending) {
    GuestCall *call = &pending->call;
    int r;

    r = call->route->form < FORM_DOWNLOAD ? read_message(call) : 0;
    if (r < 0)
        return r;

    r = read_user(call);
    if (r < 0)
        return r;

    r = call->route->read(call);
    if (r < 0)
        return r;

    return apply(pending);
}

void guest_call_serve(Inquirer *inquirer, const GuestRoute *route, HttpRequest *http) {
    PendingCall *pending = new0(PendingCall);
    GuestCall *call = &pending->call;
    int r;

    pending->inquirer = inquirer;
    *call = (GuestCall){
        .route = route,
        .http = http,
        .body.name = "the request",
        .task = {.http = http, .error = &call->error, .answer = answer, .userdata = call},
    };
    http_on_released(http, release, pending);

    r = serve(pending);
    if (r < 0)
        refuse(call, r, call->error.message);
    else if (route->form == FORM_UPLOAD)
        http_defer(http);
}
