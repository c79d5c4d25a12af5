/* What an edge asks the coordinator about the tasks and the previews that it carries, and what it does with the answer.
 */
#pragma once

#include "lib/edge/previews.h"

/* Each list owns its messages. */
typedef struct Question {
    Vector grantors, sandboxes, applications, renewals;
    Vector previews; /* labels */
} Question;

/* Unless it `is_whole`, it leaves out the sandboxes for which no task waits. */
void question_fill(Question *question, const Tasks *tasks, Previews *previews, bool is_whole);

/* It points into the question. */
EdgeQuestion question_message(const Question *question);

void question_done(Question *question);

/* Whether some task waits for news of its sandbox. */
bool tasks_await_news(const Tasks *tasks);

/* All of it but the permits. */
void answer_take(const EdgeAnswer *answer, Tasks *tasks, Previews *previews);
