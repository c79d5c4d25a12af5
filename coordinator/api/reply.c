#include "coordinator/api/reply.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/log.h"

static const struct {
    int code;
    unsigned status;
    const char *name;
} failures[] = {
    {-EINVAL, 400, "invalid"},
    {-ENOKEY, 401, "unauthenticated"},
    {-EACCES, 403, "forbidden"},
    {-ENOENT, 404, "not-found"},
    {-ENOSYS, 405, "no-such-method"},
    {-EEXIST, 409, "exists"},
    {-EBUSY, 409, "conflict"},
    {-EFBIG, 413, "too-large"},
    {-ENOTCONN, 502, "unreachable"},
    {-EAGAIN, 503, "busy"},
    {0, 500, "internal"},
};

typedef struct Answer {
    HttpRequest *http;
    unsigned status;
    char *text;
    const char *content_type;
    BulkTurn *turn;
} Answer;

static void send_answer(void *userdata) {
    _cleanup_free_ Answer *answer = userdata;

    http_on_closed(answer->http, bulk_turn_end, answer->turn);
    http_respond(answer->http, answer->status, answer->content_type, answer->text);
    free(answer->text);
}

/* Takes `text`. */
static Answer *make_text_answer(Request *request, unsigned status, const char *content_type, char *text) {
    Answer *answer = new0(Answer);

    *answer = (Answer){
        .http = request->http,
        .status = status,
        .text = text,
        .content_type = content_type,
        .turn = TAKE_PTR(request->turn),
    };
    if (answer->turn)
        bulk_turn_reply(answer->turn, strlen(text));
    return answer;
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
    size_t i = 0;

    while (failures[i].code != code && failures[i].code != 0)
        i++;
    if (failures[i].code == 0 && !request->call.is_abandoned)
        log_error("%s %s: %s", http_method(request->http), http_path(request->http), request->error.message);

    return make_answer(
        request, failures[i].status,
        json_build("{s{ss so}}", "error", "code", failures[i].name, "message", json_text(request->error.message)));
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
