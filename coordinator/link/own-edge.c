#include "coordinator/link/own-edge.h"

#include "coordinator/edges/permits.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/edge/question.h"

#define REVIEW_USEC (500 * USEC_PER_MSEC)

static bool send_relay(const char *key, Relay *relay, void *userdata) {
    OwnEdge *edge = userdata;
    const Node *node = map_get(&edge->hub->fleet->nodes_by_key, key);
    ToNode message = TO_NODE__INIT;

    message.relay = relay;
    return node && hub_send_at_once(edge->hub, node, &message);
}

static void review(void *userdata) {
    _cleanup_(question_done) Question question = {0};
    _cleanup_message_ EdgeAnswer *answer = NULL;
    OwnEdge *edge = userdata;
    EdgeQuestion message;

    question_fill(&question, &edge->tasks, &edge->previews, true);
    message = question_message(&question);
    answer = edges_answer(edge->hub->edges, NULL, &message);
    answer_take(answer, &edge->tasks, &edge->previews);
}

static void want_review(void *userdata) {
    watch_trigger(&((OwnEdge *)userdata)->review);
}

void own_edge_note(OwnEdge *edge, RecordKind kind, const void *record) {
    if (kind == RECORD_TOKEN || kind == RECORD_PREVIEW ||
        (kind == RECORD_SANDBOX && map_get(&edge->tasks.sandboxes, ((const Sandbox *)record)->id)))
        want_review(edge);
}

static void give_back(void *userdata) {
    _cleanup_free_ Slice *slice = userdata;

    load_give_back(slice);
}

int own_edge_permit(OwnEdge *edge, const Caller *caller, Sandbox *sandbox, TaskStart *start, Permit **ret,
                    Error *error) {
    Application application = APPLICATION__INIT;
    Slice slice;
    int r;

    application.task = start->id.hex;
    application.spec = (TaskSpec *)start->spec;
    application.resumes = start->resumes;
    r = permit_grant(edge->hub->edges, NULL, caller, sandbox, &application, ret, &slice, error);
    if (r < 0)
        return r;

    start->permit = *ret;
    start->on_gone = give_back;
    start->userdata = xmemdup(&slice, sizeof(slice));
    return 0;
}

static bool serves_any_preview(const Fleet *fleet, const PreviewSettings *settings) {
    MAP_FOREACH(const Preview, preview, &fleet->previews)
        if (streq(preview->origin, settings->origin))
            return true;
    return false;
}

void own_edge_start(OwnEdge *edge, sd_event *event, Hub *hub, PreviewSettings *settings) {
    Error error;

    *edge = (OwnEdge){
        .hub = hub,
        .tasks = {.send = send_relay, .userdata = edge},
        .previews =
            {.event = event, .tasks = &edge->tasks, .settings = settings, .on_question = want_review, .userdata = edge},
    };
    tasks_start(&edge->tasks, event);
    watch_deferred(&edge->review, event, review, edge);
    watch_every(&edge->tick, event, REVIEW_USEC, review, edge);

    if (serves_any_preview(hub->fleet, settings) && previews_listen(&edge->previews, &error) < 0)
        log_warning("%s", error.message);
}
