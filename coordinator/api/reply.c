#include "coordinator/api/reply.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/log.h"

typedef struct Answer {
    Api *api;
    usec_t made_usec; /* monotonic */
    HttpRequest *http;
    unsigned status;
    Buffer body;
    const char *content_type;
    BulkTurn *turn;
} Answer;

static void send_answer(void *userdata) {
    _cleanup_free_ Answer *answer = userdata;

    answer->api->longest_wait_usec = MAX(answer->api->longest_wait_usec, now_monotonic() - answer->made_usec);
    http_on_closed(answer->http, bulk_turn_end, answer->turn);
    http_respond_bytes(answer->http, answer->status, answer->content_type, answer->body.data, answer->body.size);
    buffer_done(&answer->body);
}

/* Takes `body`. */
static Answer *make_raw_answer(Request *request, unsigned status, const char *content_type, Buffer body) {
    Answer *answer = new0(Answer);

    *answer = (Answer){
        .api = request->api,
        .made_usec = now_monotonic(),
        .http = request->http,
        .status = status,
        .body = body,
        .content_type = content_type,
        .turn = TAKE_PTR(request->turn),
    };
    if (answer->turn)
        bulk_turn_reply(answer->turn, body.size);
    return answer;
}

/* Takes `text`. */
static Answer *make_text_answer(Request *request, unsigned status, const char *content_type, char *text) {
    return make_raw_answer(request, status, content_type, (Buffer){.data = text, .size = strlen(text)});
}

char *reply_format(json_t *body) {
    _cleanup_free_ char *text = json_format(body, false);

    json_decref(body);
    return xasprintf("%s\n", text);
}

/* Takes `body`. */
static Answer *make_answer(Request *request, unsigned status, json_t *body) {
    return make_text_answer(request, status, "application/json", reply_format(body));
}

static Answer *make_failure(Request *request, int code) {
    char *body;
    unsigned status = http_prepare_failure(request->http, code, request->error.message, &body);

    if (status == 500 && !request->call.is_abandoned)
        log_error("%s %s: %s", http_method(request->http), http_path(request->http), request->error.message);
    return make_text_answer(request, status, "application/json", body);
}

static int reply_with_answer(Request *request, Answer *answer) {
    if (request->route->is_gauge && store_has_whole_audit_log(request->api->store))
        send_answer(answer);
    else
        store_after_commit(request->api->store, send_answer, answer);
    request_free(request);
    return 0;
}

int request_reply(Request *request, unsigned status, json_t *body) {
    return reply_with_answer(request, make_answer(request, status, body));
}

void request_fail(Request *request, int code) {
    store_after_commit(request->api->store, send_answer, make_failure(request, code));
    request_free(request);
}

void request_refuse(Request *request, int code) {
    send_answer(make_failure(request, code));
    request_free(request);
}

int request_reply_removed(Request *request) {
    return request_reply(request, 200, JSON_OBJECT({"name", json_text(request->parameter)}));
}

int request_reply_text(Request *request, const char *content_type, char *text) {
    return reply_with_answer(request, make_text_answer(request, 200, content_type, text));
}

int request_reply_message(Request *request, const void *message) {
    return reply_with_answer(request, make_raw_answer(request, 200, "application/octet-stream", message_pack(message)));
}

static void end_download(void *userdata) {
    Request *request = userdata;

    vector_remove(&request->api->downloads, request);
    request_free(request);
}

int request_reply_file(Request *request, const char *path) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(&request->error, -EIO, "cannot open the coordinator's %s: %s", path, strerror(errno));

    http_respond_file(request->http, TAKE_FD(fd), (uint64_t)status.st_size, end_download, request);
    request->download_usec = now_monotonic();
    vector_push(&request->api->downloads, request);
    return 0;
}

static void finish_call(int result, const void *outcome, void *userdata) {
    Request *request = userdata;
    int r = result < 0 ? result : request->render(request, result, outcome);

    if (r < 0)
        request_fail(request, r);
}

PendingCall *request_await(Request *request, Renderer render) {
    request->render = render;
    request->call.finish = finish_call;
    request->call.userdata = request;
    return &request->call;
}
