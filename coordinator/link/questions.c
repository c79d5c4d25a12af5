#include "coordinator/link/questions.h"

#include "coordinator/fleet/clock.h"
#include "coordinator/fleet/nodes.h"
#include "lib/base/text.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)
#define PENDING_MAX 64

typedef struct Pending {
    const Node *node;
    uint64_t id;
    usec_t deadline_usec;
    AnswerCallback callback;
    void *userdata;
} Pending;

int question_ask(Questions *questions, const Node *node, NodeRequest question, AnswerCallback callback, void *userdata,
                 Error *error) {
    ToNode message = TO_NODE__INIT;

    randombytes_buf(&question.id, sizeof(question.id));
    message.request = &question;
    if (questions->pending.count >= PENDING_MAX)
        return error_set(error, -EBUSY, "%d questions to nodes are open, which is the limit", PENDING_MAX);
    if (!node_is_enrolled(node))
        return error_set(error, -EBUSY, "node %s is %s, and nothing that it says is believed", node->name,
                         service_names[node->service]);
    if (!node_is_online(node, clock_now()) || !hub_send_at_once(questions->hub, node, &message))
        return error_set(error, -ENOTCONN, "node %s is not in touch", node->name);

    if (callback)
        vector_push(&questions->pending,
                    xmemdup(&(Pending){node, question.id, now_monotonic() + PATIENCE_USEC, callback, userdata},
                            sizeof(Pending)));
    return 0;
}

static void conclude(Questions *questions, size_t index, const NodeReply *answer, const char *failure) {
    _cleanup_free_ Pending *pending = questions->pending.items[index];
    Error error;

    vector_remove_at(&questions->pending, index);
    error_format(&error, -ENOTCONN, false, "node %s: %.500s", pending->node->name, failure);
    pending->callback(isempty(failure) ? answer : NULL, &error, pending->userdata);
}

void questions_take_answer(Questions *questions, const Node *node, const NodeReply *answer) {
    VECTOR_FOREACH(const Pending, pending, &questions->pending)
        if (pending->node == node && pending->id == answer->id) {
            bool is_sane = answer->data.len <= ANSWER_DATA_MAX && answer->size <= SANDBOX_DISK_MIB_MAX * MIB &&
                           answer->offset <= answer->size;

            conclude(questions, pending_index, answer, is_sane ? answer->error : "its answer is out of bounds");
            return;
        }
}

void questions_expire(Questions *questions) {
    for (size_t i = questions->pending.count; i-- > 0;)
        if (now_monotonic() > ((const Pending *)questions->pending.items[i])->deadline_usec)
            conclude(questions, i, NULL, "it did not answer");
}
