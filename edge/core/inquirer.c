#include "edge/core/inquirer.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define WHOLE_QUESTION_USEC USEC_PER_SEC
#define NEWS_POLL_USEC (40 * USEC_PER_MSEC)
#define RETRY_USEC (250 * USEC_PER_MSEC)
#define TIMEOUT_USEC (10 * USEC_PER_SEC)
#define APPLICATIONS_PER_QUESTION 64
#define SIGNALS_WAITING_MAX 1024

typedef struct Pending {
    Application *application;
    PermitCallback on_permit;
    void *userdata;
} Pending;

/* One question. All but `pending` is the worker's until it is answered. */
typedef struct Inquiry {
    Inquirer *inquirer;
    Vector pending;
    size_t signal_count;

    Buffer question, answer;
    int result;
    Error error;
} Inquiry;

int inquirer_read_token(Inquirer *inquirer, Error *error) {
    const EdgeConfig *config = inquirer->config;
    _cleanup_(text_wipep) char *token = NULL;

    if (file_read_text(config->token_path, 4 * KIB, &token, error) < 0)
        return error_prefix(error, -EINVAL, "the edge needs a token from `refit token create NAME --role edge`");
    if (api_client_init(&inquirer->api, config->coordinator, token) < 0)
        return error_set(error, -EINVAL, "%s does not hold a Refit token", config->token_path);
    return 0;
}

static int take_bytes(const void *data, size_t size, void *userdata) {
    return buffer_append(userdata, data, size);
}

/* A token that was replaced may have its successor in the file. */
static void run_inquiry(void *userdata) {
    Inquiry *inquiry = userdata;
    Inquirer *inquirer = inquiry->inquirer;
    const HttpCall call = {
        .method = "POST",
        .url = EDGE_QUESTIONS_PATH,
        .binary_body = &inquiry->question,
        .timeout_usec = TIMEOUT_USEC,
        .session = &inquirer->session,
        .on_data = take_bytes,
        .userdata = &inquiry->answer,
    };

    inquiry->result = api_call(&inquirer->api, call, NULL, &inquiry->error);
    if (inquiry->result == -EACCES)
        inquirer_read_token(inquirer, NULL);
}

static void note_outcome(Inquirer *inquirer, const char *complaint) {
    if (streq(complaint, inquirer->complaint))
        return;

    STRING_COPY(inquirer->complaint, complaint);
    if (isempty(complaint))
        log_info("in touch with the coordinator");
    else
        log_warning("no answer from the coordinator, so nothing new starts here: %s", complaint);
}

static void answer_pending(Inquiry *inquiry, const EdgeAnswer *answer) {
    Permit refusal = PERMIT__INIT;

    refusal.failure = -ENOTCONN;
    refusal.error = "this edge cannot ask the coordinator";
    VECTOR_FOREACH(Pending, pending, &inquiry->pending) {
        const Permit *permit = answer && pending_index < answer->n_permits ? answer->permits[pending_index] : &refusal;

        pending->on_permit(permit->failure < 0 || permit->whereabouts ? permit : &refusal, pending->userdata);
        free(pending);
    }
    vector_done(&inquiry->pending);
}

static usec_t choose_pause(const Inquirer *inquirer, bool was_answered) {
    usec_t now = now_monotonic(), next = inquirer->whole_usec + WHOLE_QUESTION_USEC;

    if (!was_answered)
        return RETRY_USEC;
    if (inquirer->is_wanted || inquirer->waiting.count > 0)
        return 0;
    return MIN(next - MIN(next, now), tasks_await_news(inquirer->tasks) ? NEWS_POLL_USEC : WHOLE_QUESTION_USEC);
}

static void finish_inquiry(void *userdata) {
    _cleanup_free_ Inquiry *inquiry = userdata;
    _cleanup_message_ EdgeAnswer *answer =
        inquiry->result >= 0 ? message_unpack(&edge_answer__descriptor, inquiry->answer.data, inquiry->answer.size)
                             : NULL;
    Inquirer *inquirer = inquiry->inquirer;

    note_outcome(inquirer, answer ? "" : inquiry->error.message);
    if (answer)
        answer_take(answer, inquirer->tasks, inquirer->previews);
    for (size_t i = 0; answer && i < inquiry->signal_count; i++) {
        message_free(inquirer->signals.items[0]);
        vector_remove_at(&inquirer->signals, 0);
    }
    answer_pending(inquiry, answer);

    buffer_done(&inquiry->question);
    buffer_done(&inquiry->answer);
    inquirer->is_asking = false;
    watch_arm(&inquirer->timer, choose_pause(inquirer, answer));
}

static void ask(void *userdata) {
    _cleanup_(question_done) Question question = {0};
    Inquirer *inquirer = userdata;
    bool is_whole = now_monotonic() >= inquirer->whole_usec + WHOLE_QUESTION_USEC;
    Inquiry *inquiry = new0(Inquiry);
    EdgeQuestion message;

    *inquiry = (Inquiry){
        .inquirer = inquirer, .signal_count = inquirer->signals.count, .answer = BUFFER(4 * EDGE_QUESTION_SIZE_MAX)};
    while (inquirer->waiting.count > 0 && inquiry->pending.count < APPLICATIONS_PER_QUESTION) {
        Pending *pending = inquirer->waiting.items[0];

        vector_remove_at(&inquirer->waiting, 0);
        vector_push(&inquiry->pending, pending);
        vector_push(&question.applications, TAKE_PTR(pending->application));
    }

    question_fill(&question, inquirer->tasks, inquirer->previews, is_whole);
    message = question_message(&question);
    MESSAGE_SET_LIST(&message, signals, &inquirer->signals);
    inquirer->card.nodes = inquirer->nodes->all.count;
    inquirer->card.bytes = inquirer->tasks->bytes + inquirer->nodes->parcel_bytes;
    message.card = &inquirer->card;
    inquiry->question = message_pack(&message);

    inquirer->whole_usec = is_whole ? now_monotonic() : inquirer->whole_usec;
    inquirer->is_asking = true;
    inquirer->is_wanted = false;
    worker_submit(inquirer->worker, run_inquiry, finish_inquiry, inquiry);
}

void inquirer_ask_soon(void *inquirer) {
    Inquirer *self = inquirer;

    self->is_wanted = true;
    if (!self->is_asking)
        watch_arm(&self->timer, 0);
}

int inquirer_apply(Inquirer *inquirer, const Application *application, PermitCallback on_permit, void *userdata,
                   Error *error) {
    Pending pending = {.on_permit = on_permit, .userdata = userdata};

    if (inquirer->waiting.count >= APPLICATIONS_WAITING_MAX)
        return error_set(error, -EAGAIN, "%d requests wait at this edge, which is the limit", APPLICATIONS_WAITING_MAX);

    pending.application = message_clone(application);
    vector_push(&inquirer->waiting, xmemdup(&pending, sizeof(pending)));
    inquirer_ask_soon(inquirer);
    return 0;
}

void inquirer_note_signal(Inquirer *inquirer, const Task *task, unsigned number) {
    SentSignal signal = SENT_SIGNAL__INIT;

    signal.grantor = (char *)task_grantor(task);
    signal.sandbox = (char *)task_sandbox(task);
    signal.number = number;
    if (inquirer->signals.count < SIGNALS_WAITING_MAX)
        vector_push(&inquirer->signals, message_clone(&signal));
}

void inquirer_start(Inquirer *inquirer, sd_event *event) {
    STRING_COPY(inquirer->complaint, "it has not been asked yet");
    inquirer->worker = worker_new(event, 1);
    watch_timer(&inquirer->timer, event, ask, inquirer);
    watch_arm(&inquirer->timer, 0);
}
