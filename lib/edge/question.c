#include "lib/edge/question.h"

#include "lib/base/text.h"
#include "lib/edge/task-record.h"
#include "lib/link/ticket.h"

static Grantor *find_grantor(Question *question, Map *by_id, const char *id) {
    Grantor *grantor = map_get(by_id, id), first = GRANTOR__INIT;

    if (grantor)
        return grantor;

    first.id = (char *)id;
    grantor = message_clone(&first);
    map_put(by_id, grantor->id, grantor);
    vector_push(&question->grantors, grantor);
    return grantor;
}

/* Only a start needs a fresh ticket. */
static void ask_for_ticket(Question *question, const Task *task, usec_t now) {
    TicketRenewal renewal = TICKET_RENEWAL__INIT;

    if (task->started_usec > 0 || task->ticket.size == 0 || now < task->ticket_usec + TICKET_USEC / 4)
        return;

    renewal.task = (char *)task->id.hex;
    renewal.ticket = message_bytes(&task->ticket);
    vector_push(&question->renewals, message_clone(&renewal));
}

static bool is_waiting(const Task *task) {
    return task->released_usec == 0 && isempty(task->boot.hex);
}

static bool has_waiting_task(const TaskSandbox *sandbox) {
    VECTOR_FOREACH(const Task, task, &sandbox->tasks)
        if (is_waiting(task))
            return true;
    return false;
}

static bool awaits_news(const TaskSandbox *sandbox) {
    return sandbox->whereabouts->is_changing || has_waiting_task(sandbox);
}

bool tasks_await_news(const Tasks *tasks) {
    MAP_FOREACH(const TaskSandbox, sandbox, &tasks->sandboxes)
        if (awaits_news(sandbox))
            return true;
    return false;
}

void question_fill(Question *question, const Tasks *tasks, Previews *previews, bool is_whole) {
    _cleanup_(map_done) Map grantors = {0};
    usec_t now = now_monotonic();

    MAP_FOREACH(const Task, task, &tasks->all) {
        Grantor *grantor;

        if (task->released_usec > 0)
            continue;

        grantor = find_grantor(question, &grantors, task->grantor.hex);
        grantor->commands += !task_is_forward(task);
        grantor->forwards += task_is_forward(task);
        if (task->feeder.on_refused)
            find_grantor(question, &grantors, task->feeder.grantor.hex);
        ask_for_ticket(question, task, now);
    }

    MAP_FOREACH(const TaskSandbox, sandbox, &tasks->sandboxes) {
        WatchedSandbox watched = WATCHED_SANDBOX__INIT;

        watched.sandbox = (char *)sandbox->id.hex;
        watched.revision = sandbox->whereabouts->revision;
        watched.has_waiting_task = has_waiting_task(sandbox);
        if (is_whole || awaits_news(sandbox))
            vector_push(&question->sandboxes, message_clone(&watched));
    }

    previews_list_questions(previews, is_whole, &question->previews);
}

EdgeQuestion question_message(const Question *question) {
    EdgeQuestion message = EDGE_QUESTION__INIT;

    MESSAGE_SET_LIST(&message, grantors, &question->grantors);
    MESSAGE_SET_LIST(&message, sandboxes, &question->sandboxes);
    MESSAGE_SET_LIST(&message, applications, &question->applications);
    MESSAGE_SET_LIST(&message, renewals, &question->renewals);
    MESSAGE_SET_LIST(&message, previews, &question->previews);
    return message;
}

void question_done(Question *question) {
    messages_done(&question->grantors);
    messages_done(&question->sandboxes);
    messages_done(&question->applications);
    messages_done(&question->renewals);
    strings_done(&question->previews);
}

static void end_grantor(Tasks *tasks, const char *grantor) {
    /* Backwards, because the last entry takes the place of one that ends. */
    for (size_t i = tasks->all.count; i-- > 0;) {
        Task *task = tasks->all.entries[i].value;

        if (task->released_usec == 0 && streq(task->grantor.hex, grantor))
            task_end(task, -ECANCELED, TASK_TOKEN_ENDED_TEXT);
        else if (task->feeder.on_refused && streq(task->feeder.grantor.hex, grantor)) {
            TaskFeeder feeder = TAKE_STRUCT(task->feeder);

            feeder.on_refused(feeder.userdata);
        }
    }
}

void answer_take(const EdgeAnswer *answer, Tasks *tasks, Previews *previews) {
    ARRAY_FOREACH(grantor, answer->ended_grantors, answer->n_ended_grantors)
        end_grantor(tasks, *grantor);

    ARRAY_FOREACH(news, answer->sandboxes, answer->n_sandboxes) {
        TaskSandbox *sandbox = map_get(&tasks->sandboxes, (*news)->sandbox);

        if (sandbox)
            task_sandbox_take_news(sandbox, *news);
    }

    ARRAY_FOREACH(renewal, answer->renewals, answer->n_renewals) {
        Task *task = task_find(tasks, (*renewal)->task);

        if (task && (*renewal)->ticket.len > 0)
            task_take_ticket(task, (*renewal)->ticket);
        else if (task)
            task_end(task, -ECANCELED, "its permit ran out while it waited to start");
    }

    ARRAY_FOREACH(permit, answer->previews, answer->n_previews)
        previews_take_permit(previews, *permit);
}
