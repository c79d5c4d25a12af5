/* One-off questions to nodes. */
#pragma once

#include "coordinator/link/hub.h"

typedef struct Questions {
    Hub *hub;
    Vector pending;
} Questions;

/* `answer` is NULL if the node gave none, or an error; then `error` says so. */
typedef void (*AnswerCallback)(const NodeReply *answer, const Error *error, void *userdata);

/* Calls back once, and never before it has returned. It does not if it fails. `callback` may be NULL. */
int question_ask(Questions *questions, const Node *node, NodeRequest question, AnswerCallback callback, void *userdata,
                 Error *error);

void questions_take_answer(Questions *questions, const Node *node, const NodeReply *answer);
void questions_expire(Questions *questions);
