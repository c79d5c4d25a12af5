/* A request for a task, and what it has been found to ask for. */
#pragma once

#include "lib/base/document.h"
#include "lib/base/http-server.h"
#include "lib/edge/tasks.h"
#include "proto/message.h"

typedef enum ReplyForm {
    REPLY_EVENTS,    /* its id, its output and its end, as a JSON object a line */
    REPLY_OUTPUT,    /* its standard output as the body */
    REPLY_WHEN_DONE, /* {"task": ID} once it has ended well */
    REPLY_UPLOAD,    /* the request's body is its input, and the answer is its outcome */
} ReplyForm;

/* For a front that has words of its own: it gives every answer but a stream. `output` is all that the task printed. */
typedef void (*TaskAnswerer)(int result, const char *error, Buffer *output, void *userdata);

typedef struct TaskCall {
    HttpRequest *http;
    const Document *body;
    const char *job; /* what the route's second "*" matched */
    Error *error;

    TaskSpec *spec;
    TaskStart start;
    ReplyForm form;
    const char *content_type; /* of REPLY_OUTPUT */
    bool has_input;
    unsigned rows, columns;

    /* Each may be NULL, and else lasts as long as the request. */
    TaskAnswerer answer;
    void *userdata;
    const Buffer *input; /* of REPLY_WHEN_DONE */
} TaskCall;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline int task_call_ask_for(TaskCall *call, const TaskSpec *spec, ReplyForm form) {
    call->spec = message_clone(spec);
    call->form = form;
    return 0;
}
