#include "cli/stream.h"

#include <poll.h>
#include <unistd.h>

#include "lib/base/base64.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/client/api-request.h"
#include "lib/edge/task-routes.h"

/* A guest keeps a task for twice as long. */
#define PATIENCE_USEC (5 * USEC_PER_MINUTE)
#define NOTICE_USEC (5 * USEC_PER_SEC)
#define RETRY_USEC (200 * USEC_PER_MSEC)
#define EDGE_CONNECT_USEC (2 * USEC_PER_SEC)
#define INPUT_POLL_MSEC 100

/* One call through one carrier. */
typedef struct Attempt {
    HttpCall call;
    bool resumes, was_sent;
    long status;
} Attempt;

static ssize_t read_more(Stream *stream) {
    size_t at = stream->input_size % STREAM_REPLAY_SIZE;

    if (!stream->replay)
        stream->replay = must(malloc(STREAM_REPLAY_SIZE));

    while (!stream->is_broken) {
        ssize_t n;

        if (poll(&(struct pollfd){.fd = stream->input_fd, .events = POLLIN}, 1, INPUT_POLL_MSEC) <= 0)
            continue;

        n = read(stream->input_fd, stream->replay + at, MIN(STREAM_REPLAY_SIZE - at, 256 * KIB));
        if (n >= 0 || (errno != EINTR && errno != EAGAIN))
            return n < 0 ? -errno : n;
    }
    return -ECANCELED;
}

ssize_t stream_read_input(void *target, size_t room, void *stream) {
    Stream *self = stream;
    size_t at = self->input_offset % STREAM_REPLAY_SIZE;

    if (self->input_offset == self->input_size && !self->has_input_ended) {
        ssize_t n = read_more(self);

        if (n < 0)
            return n;
        self->input_size += (uint64_t)n;
        self->has_input_ended = n == 0;
    }

    room = MIN(MIN(room, self->input_size - self->input_offset), STREAM_REPLAY_SIZE - at);
    if (room > 0)
        memcpy(target, self->replay + at, room);
    self->input_offset += room;
    return (ssize_t)room;
}

static void carrier_done(Carrier *carrier) {
    free(carrier->url);
    free(carrier->referral);
}

static Carrier carrier_copy(const Carrier *carrier) {
    return carrier->referral
               ? (Carrier){.url = xstrdup(carrier->url), .pin = carrier->pin, .referral = xstrdup(carrier->referral)}
               : (Carrier){0};
}

int stream_follow_up(Stream *stream, HttpCall call, Error *error) {
    _cleanup_(carrier_done) Carrier carrier = {0};

    pthread_mutex_lock(&stream->mutex);
    carrier = carrier_copy(&stream->carrier);
    pthread_mutex_unlock(&stream->mutex);
    if (!carrier.referral)
        return api_call(&stream->api, call, NULL, error);

    call.bearer = carrier.referral;
    call.pin = carrier.pin.bytes;
    call.connect_timeout_usec = EDGE_CONNECT_USEC;
    return api_call_edge(carrier.url, call, error);
}

static int try_carrier(Stream *stream, const Carrier *carrier, Attempt *attempt, Error *error) {
    _cleanup_strings_ Vector headers = {0};
    HttpCall call = attempt->call;
    int r;

    pthread_mutex_lock(&stream->mutex);
    carrier_done(&stream->carrier);
    stream->carrier = carrier_copy(carrier);
    pthread_mutex_unlock(&stream->mutex);

    stream->input_offset = stream->input_size - MIN(stream->input_size, STREAM_REPLAY_SIZE);
    vector_push(&headers, xasprintf(TASK_ID_HEADER ": %s", stream->task.hex));
    if (attempt->resumes)
        vector_push(&headers, xasprintf(TASK_RESUME_HEADER ": %" PRIu64 ",%" PRIu64 ",%" PRIu64, stream->input_offset,
                                        stream->output_offsets[0], stream->output_offsets[1]));

    attempt->was_sent = false;
    attempt->status = 0;
    stream->is_broken = stream->is_cancelled;
    call.headers = &headers;
    call.cancelled = &stream->is_broken;
    call.was_sent = &attempt->was_sent;
    call.status = &attempt->status;
    r = stream_follow_up(stream, call, error);

    stream->is_broken = true;
    return r;
}

/* Then nothing has been started, and the next may be tried. */
static bool was_turned_away(const Stream *stream, const Attempt *attempt) {
    if (!attempt->resumes && stream->input_size > STREAM_REPLAY_SIZE)
        return false;
    return !attempt->was_sent || attempt->status == 502 || attempt->status == 503;
}

static int ask_for_referral(Stream *stream, json_t **ret, Error *error) {
    _cleanup_free_ char *path = route("/v1/sandboxes/", stream->sandbox, "/referrals");
    _cleanup_json_ json_t *body = JSON_OBJECT({"task", json_text(stream->task.hex)});

    return api_send(&stream->api, "POST", path, body, ret, error);
}

static int try_carriers(Stream *stream, Attempt *attempt, Error *error) {
    _cleanup_json_ json_t *reply = NULL;
    int r;

    attempt->was_sent = false;
    attempt->status = 0;
    r = ask_for_referral(stream, &reply, error);
    if (r < 0)
        return r;

    JSON_FOREACH(edge, json_at(reply, "edges")) {
        Carrier carrier = {.url = (char *)json_text_at(edge, "url"),
                           .referral = (char *)json_text_at(reply, "referral")};

        if (base64_decode_exact(json_text_at(edge, "pin"), &carrier.pin, sizeof(Pin)) < 0)
            continue;

        r = try_carrier(stream, &carrier, attempt, error);
        if (r >= 0 || !was_turned_away(stream, attempt) || stream->is_cancelled)
            return r;
    }
    return try_carrier(stream, &(Carrier){0}, attempt, error);
}

/* While it resumes, the carrier that died may still count against its quota. */
static bool may_go_on(const Stream *stream, const Attempt *attempt, int result) {
    if (stream->has_ended || stream->is_cancelled)
        return false;
    if (!attempt->resumes)
        return result == -ENOTCONN && attempt->was_sent;
    return result == -ENOTCONN || attempt->status == 429;
}

int stream_run(Stream *stream, HttpCall call, Error *error) {
    Attempt attempt = {.call = call};
    bool has_warned = false;
    usec_t broken_usec = 0;

    stream->task = id_random();
    for (;;) {
        int r = try_carriers(stream, &attempt, error);
        usec_t now = now_monotonic();

        if (r >= 0 || !may_go_on(stream, &attempt, r))
            return r;

        if (stream->on_break)
            stream->on_break(stream->userdata);
        if (!attempt.resumes || attempt.status == 200)
            broken_usec = now;
        if (now > broken_usec + PATIENCE_USEC)
            return r;

        if (now > broken_usec + NOTICE_USEC && !TAKE_VALUE(has_warned, true) && isatty(STDERR_FILENO))
            log_warning("%s; trying again for %s", error->message, FORMAT_DURATION(PATIENCE_USEC));
        if (TAKE_VALUE(attempt.resumes, true))
            sleep_usec(RETRY_USEC);
    }
}

void stream_cancel(Stream *stream) {
    stream->is_cancelled = true;
    stream->is_broken = true;
}

void stream_done(Stream *stream) {
    carrier_done(&stream->carrier);
    free(stream->replay);
}
