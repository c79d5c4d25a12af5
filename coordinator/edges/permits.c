#include "coordinator/edges/permits.h"

#include "coordinator/edges/passes.h"
#include "coordinator/edges/whereabouts.h"
#include "coordinator/fleet/previews.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/journal/audit.h"
#include "lib/base/text.h"
#include "lib/edge/port-label.h"
#include "proto/guest-channel.h"

#define PREVIEW_TASK_DIGITS 6
#define PORT_MARK "${PORT}"

/* How an edge's tasks are named in the audit log: as the routes that start them. Those with no name only watch. */
static const char *const actions[] = {
    [TASK_SPEC__KIND__COMMAND] = "POST /v1/sandboxes/*/exec",
    [TASK_SPEC__KIND__DETACH] = "POST /v1/sandboxes/*/exec",
    [TASK_SPEC__KIND__SIGNAL] = "POST /v1/sandboxes/*/tasks/*/signal",
    [TASK_SPEC__KIND__READ_FILE] = "GET /v1/sandboxes/*/files",
    [TASK_SPEC__KIND__WRITE_FILE] = "PUT /v1/sandboxes/*/files",
    [TASK_SPEC__KIND__READ_TREE] = "GET /v1/sandboxes/*/files",
    [TASK_SPEC__KIND__WRITE_TREE] = "PUT /v1/sandboxes/*/files",
    [TASK_SPEC__KIND__CONNECT] = "POST /v1/sandboxes/*/connect",
    [TASK_SPEC__KIND__READ_ROOT] = "POST /v1/sandboxes/*/image",
    [TASK_SPEC__KIND__SESSION] = "POST /v1/sandboxes/*/exec",
    [TASK_SPEC__KIND__WATCH_SESSION] = "GET /v1/sandboxes/*/files/watch",
    [TASK_SPEC__KIND__ATTACH] = "POST /v1/sandboxes/*/tasks/*/attach",
    [TASK_SPEC__KIND__FEED] = "PUT /v1/sandboxes/*/tasks/*/stdin",
    [TASK_SPEC__KIND__STAT] = "GET /v1/sandboxes/*/files/stat",
    [TASK_SPEC__KIND__LIST_FOLDER] = "GET /v1/sandboxes/*/files/list",
    [TASK_SPEC__KIND__MAKE_FOLDER] = "POST /v1/sandboxes/*/files/folder",
    [TASK_SPEC__KIND__MOVE] = "POST /v1/sandboxes/*/files/move",
    [TASK_SPEC__KIND__REMOVE] = "DELETE /v1/sandboxes/*/files",
    [TASK_SPEC__KIND__WATCH] = "GET /v1/sandboxes/*/files/watch",
    [TASK_SPEC__KIND__WRITE_FILES] = "PUT /v1/sandboxes/*/files",
};

static Permit *make_permit(const Edges *edges, const Edge *edge, TicketClaims *claims) {
    _cleanup_message_ Whereabouts *whereabouts = whereabouts_find(edges->fleet, claims->sandbox);
    _cleanup_buffer_ Buffer ticket = {0};
    Permit permit = PERMIT__INIT;

    if (edge) {
        claims->edge = edge->card->key;
        claims->expires_usec = now_realtime() + TICKET_USEC;
        ticket = ticket_sign(&edges->keys->tickets, TICKET_FOR_NODE, claims);
    }

    permit.grantor = claims->grantor;
    permit.attachment = claims->attachment;
    permit.ticket = message_bytes(&ticket);
    permit.whereabouts = whereabouts;
    return message_clone(&permit);
}

static Permit *make_refusal(int failure, const char *error) {
    Permit permit = PERMIT__INIT;

    permit.failure = failure;
    permit.error = (char *)error;
    return message_clone(&permit);
}

/* A task that is under way lasts through a pause, so its client may come back in any state. */
static int check_state(Fleet *fleet, const Caller *caller, Sandbox *sandbox, bool resumes, Error *error) {
    int r;

    if (resumes)
        return sandbox_check_caller(caller, sandbox, error);

    r = sandbox_wake(fleet, caller, sandbox, error);
    if (r < 0)
        return r;

    return sandbox_check_task(fleet, caller, sandbox, error);
}

static int take_share(Edges *edges, Edge *edge, const Caller *caller, LoadKind kind, Slice *ret, Error *error) {
    int r;

    if (!edge)
        return load_take(edges->fleet, caller, kind, 1, ret, error);

    r = load_check_limit(edges->fleet, caller, kind, 1, error);
    if (r < 0)
        return r;

    edge_count(edges, edge, caller, kind, 1);
    return 0;
}

/* Above every earlier one, whatever the clock does, and through a restart or a failover. */
static uint64_t number_attachment(Edges *edges) {
    return (edges->fleet->identity->epoch << 32) + ++edges->attachments;
}

int permit_grant(Edges *edges, Edge *edge, const Caller *caller, Sandbox *sandbox, const Application *application,
                 Permit **ret, Slice *ret_slice, Error *error) {
    const TaskSpec *spec = application->spec;
    TicketClaims claims = TICKET_CLAIMS__INIT;
    Digest digest = edge && !application->resumes ? ticket_digest_spec(spec) : (Digest){0};
    int r;

    r = check_state(edges->fleet, caller, sandbox, application->resumes, error);
    if (r < 0)
        return r;

    r = take_share(edges, edge, caller, spec->kind == TASK_SPEC__KIND__CONNECT ? LOAD_FORWARDS : LOAD_COMMANDS,
                   ret_slice, error);
    if (r < 0)
        return r;

    /* It is audited at its start, since it may do anything before it fails. */
    if (actions[spec->kind] && !application->resumes &&
        !(application->follows_up && spec->kind == TASK_SPEC__KIND__FEED))
        caller_audit(edges->fleet, caller, sandbox->name);

    claims.grantor = (char *)caller->token_hash.hex;
    claims.sandbox = sandbox->id;
    claims.task = application->task;
    claims.spec = digest.hex;
    claims.attachment = number_attachment(edges);
    *ret = make_permit(edges, edge, &claims);
    return 0;
}

/* Commands and environments are withheld, because they may hold secrets. */
static char *describe_task(const Edge *edge, const TaskSpec *spec) {
    _cleanup_json_ json_t *detail = JSON_OBJECT({"edge", json_text(edge->card->url)});
    bool names_task = spec->kind == TASK_SPEC__KIND__SIGNAL || spec->kind == TASK_SPEC__KIND__ATTACH ||
                      spec->kind == TASK_SPEC__KIND__FEED;

    if (!isempty(spec->target))
        json_object_set_new(detail, names_task ? "task" : "path", json_text(spec->target));
    if (spec->kind == TASK_SPEC__KIND__MOVE)
        json_object_set_new(detail, "to", json_text(spec->name));
    if (spec->kind == TASK_SPEC__KIND__SIGNAL || spec->kind == TASK_SPEC__KIND__CONNECT)
        json_object_set_new(detail, names_task ? "signal" : "port", json_count(spec->number));
    if (!isempty(spec->user))
        json_object_set_new(detail, "user", json_text(spec->user));
    return json_format(detail, false);
}

static int judge_application(Edges *edges, Edge *edge, const Application *application, Permit **ret, Error *error) {
    const TaskSpec *spec = application->spec;
    _cleanup_free_ char *detail = NULL;
    Caller caller = {0};
    Id referred = {0};
    Sandbox *sandbox;
    int r;

    if (!spec || (unsigned)spec->kind >= ELEMENTSOF(actions) || spec->kind == TASK_SPEC__KIND__READ_ROOT ||
        !id_is_valid(application->task) || task_spec__get_packed_size(spec) > TASK_SPEC_SIZE_MAX + KIB)
        return error_set(error, -EINVAL, "the task is out of bounds");

    r = pass_authenticate(edges, application, &caller, &referred, error);
    if (r < 0)
        return r;

    caller.action = text_or(actions[spec->kind], "watch a sandbox's tasks");
    detail = describe_task(edge, spec);
    caller.detail = detail;
    r = caller_check(&caller, MAY_RUN, error);
    if (r < 0)
        return r;

    r = load_count_request(edges->fleet, &caller, pass_is_referral(application->token), error);
    if (r < 0)
        return r;

    r = sandbox_find(edges->fleet, &caller, isempty(referred.hex) ? application->sandbox : referred.hex, &sandbox,
                     error);
    if (r < 0)
        return r;

    if (!node_can_relocate(sandbox->placement.node))
        return error_set(error, -EBUSY, "the agent of this sandbox's node is too old for an edge; ask the coordinator");
    return permit_grant(edges, edge, &caller, sandbox, application, ret, NULL, error);
}

static Permit *answer_application(Edges *edges, Edge *edge, const Application *application) {
    Permit *permit;
    Error error;
    int r = judge_application(edges, edge, application, &permit, &error);

    return r < 0 ? make_refusal(r, error.message) : permit;
}

/* A token's hash, a preview's label, or the id of a sandbox whose ports are public. */
static bool grantor_is_live(const Fleet *fleet, const char *id) {
    const Sandbox *sandbox = map_get(&fleet->sandboxes, id);
    Digest hash;

    STRING_COPY(hash.hex, id);
    return token_hash_is_live(fleet, &hash) || preview_find(fleet, id) ||
           (sandbox && sandbox->settings.profile->ports == PORTS_PUBLIC);
}

static TicketRenewal *renew(const Edges *edges, const TicketRenewal *old) {
    _cleanup_message_ TicketClaims *claims = ticket_open(edges->keys->tickets.public, TICKET_FOR_NODE, old->ticket);
    TicketRenewal renewal = TICKET_RENEWAL__INIT;
    _cleanup_buffer_ Buffer ticket = {0};

    if (claims && now_realtime() < claims->expires_usec && grantor_is_live(edges->fleet, claims->grantor)) {
        claims->expires_usec = now_realtime() + TICKET_USEC;
        ticket = ticket_sign(&edges->keys->tickets, TICKET_FOR_NODE, claims);
    }

    renewal.task = old->task;
    renewal.ticket = message_bytes(&ticket);
    return message_clone(&renewal);
}

/* `answer` has its label, and `claims` their grantor and their sandbox. */
static PreviewPermit *permit_visits(const Edges *edges, const Edge *edge, PreviewPermit answer, TicketClaims claims,
                                    uint32_t port) {
    _cleanup_message_ Permit *permit = NULL;
    char task[PREVIEW_TASK_DIGITS + 1];
    TaskSpec spec = TASK_SPEC__INIT;
    Digest digest;

    spec.kind = TASK_SPEC__KIND__CONNECT;
    spec.number = port;
    spec.outlasts_epoch = edge != NULL;
    digest = ticket_digest_spec(&spec);
    STRING_COPY(task, claims.grantor);

    claims.task = answer.task = task;
    claims.spec = digest.hex;
    answer.spec = &spec;
    permit = make_permit(edges, edge, &claims);
    answer.permit = permit;
    return message_clone(&answer);
}

static PreviewPermit *refuse_visits(PreviewPermit answer, int failure, const char *reason) {
    _cleanup_message_ Permit *permit = make_refusal(failure, reason);

    answer.permit = permit;
    return message_clone(&answer);
}

static char *fill_in_port(const char *host, uint32_t port) {
    const char *mark = strstr(host, PORT_MARK);

    return mark ? xasprintf("%.*s%" PRIu32 "%s", (int)(mark - host), host, port, mark + strlen(PORT_MARK))
                : xstrdup(host);
}

static PreviewPermit *answer_port(const Edges *edges, const Edge *edge, PreviewPermit answer, const PortLabel *label) {
    const Sandbox *sandbox = map_get(&edges->fleet->sandboxes, label->sandbox.hex);
    TicketClaims claims = TICKET_CLAIMS__INIT;
    _cleanup_free_ char *host = NULL;
    Caller caller = {0};

    if (!sandbox || sandbox->order.goal == SANDBOX_SPEC__GOAL__REMOVED ||
        sandbox->settings.profile->ports == PORTS_CLOSED)
        return refuse_visits(answer, -ENOENT, "The sandbox was not found");
    if (sandbox->settings.profile->ports == PORTS_PRIVATE &&
        pass_authenticate_port_key(edges, label->key, sandbox, &caller) < 0)
        return refuse_visits(answer, -EACCES, "The sandbox's ports are private; send its key in " PORT_KEY_HEADER);

    host = fill_in_port(sandbox->settings.profile->port_host, label->port);
    answer.host = host;
    claims.grantor = isempty(caller.token_hash.hex) ? (char *)sandbox->id : caller.token_hash.hex;
    claims.sandbox = (char *)sandbox->id;
    return permit_visits(edges, edge, answer, claims, label->port);
}

static PreviewPermit *answer_preview(const Edges *edges, const Edge *edge, const char *label) {
    const Preview *preview = preview_find(edges->fleet, label);
    PreviewPermit answer = PREVIEW_PERMIT__INIT;
    TicketClaims claims = TICKET_CLAIMS__INIT;
    PortLabel port;

    answer.label = (char *)label;
    if (port_label_read(label, &port))
        return answer_port(edges, edge, answer, &port);
    if (!preview)
        return refuse_visits(answer, -ENOENT, "There is no such preview. It may have expired, or been withdrawn.");

    answer.key_hash = preview->key_hash;
    claims.grantor = preview->label;
    claims.sandbox = preview->sandbox;
    return permit_visits(edges, edge, answer, claims, preview->port);
}

/* An idle sandbox may have been paused between the client's request and the start. */
static Whereabouts *look_at(Fleet *fleet, const WatchedSandbox *watched) {
    const Caller system = caller_system(ACTOR_REFIT);
    Sandbox *sandbox = map_get(&fleet->sandboxes, watched->sandbox);
    Whereabouts *whereabouts;
    Error error;
    int r = 0;

    if (sandbox && watched->has_waiting_task && isempty(sandbox->reported.move_error))
        r = sandbox_wake(fleet, &system, sandbox, &error);

    whereabouts = whereabouts_find(fleet, watched->sandbox);
    if (r < 0) {
        Whereabouts refused = *whereabouts;

        refused.start_obstacle = error.message;
        refused.revision = ~refused.revision;
        message_free(TAKE_VALUE(whereabouts, message_clone(&refused)));
    }
    return whereabouts;
}

static void audit_signal(Fleet *fleet, const Edge *edge, const SentSignal *signal) {
    const Sandbox *sandbox = map_get(&fleet->sandboxes, signal->sandbox);
    TaskSpec spec = TASK_SPEC__INIT;
    _cleanup_free_ char *detail = NULL;
    Caller caller = {0};

    spec.kind = TASK_SPEC__KIND__SIGNAL;
    spec.number = signal->number;
    caller.action = actions[spec.kind];
    detail = describe_task(edge, &spec);
    caller.detail = detail;
    if (sandbox && caller_authenticate_hash(fleet, signal->grantor, &caller, NULL) >= 0 &&
        sandbox_check_caller(&caller, sandbox, NULL) >= 0)
        caller_audit(fleet, &caller, sandbox->name);
}

EdgeAnswer *edges_answer(Edges *edges, Edge *edge, const EdgeQuestion *question) {
    _cleanup_messages_ Vector sandboxes = {0}, permits = {0}, renewals = {0}, previews = {0};
    _cleanup_vector_ Vector ended = {0};
    EdgeAnswer answer = EDGE_ANSWER__INIT;

    ARRAY_FOREACH(signal, question->signals, question->n_signals)
        audit_signal(edges->fleet, edge, *signal);
    ARRAY_FOREACH(application, question->applications, question->n_applications)
        vector_push(&permits, answer_application(edges, edge, *application));
    ARRAY_FOREACH(renewal, question->renewals, question->n_renewals)
        vector_push(&renewals, renew(edges, *renewal));
    ARRAY_FOREACH(label, question->previews, question->n_previews)
        vector_push(&previews, answer_preview(edges, edge, *label));
    ARRAY_FOREACH(grantor, question->grantors, question->n_grantors)
        if (!grantor_is_live(edges->fleet, (*grantor)->id))
            vector_push(&ended, (*grantor)->id);

    ARRAY_FOREACH(watched, question->sandboxes, question->n_sandboxes) {
        _cleanup_message_ Whereabouts *whereabouts = look_at(edges->fleet, *watched);

        if (whereabouts->revision != (*watched)->revision)
            vector_push(&sandboxes, TAKE_PTR(whereabouts));
    }

    MESSAGE_SET_LIST(&answer, ended_grantors, &ended);
    MESSAGE_SET_LIST(&answer, sandboxes, &sandboxes);
    MESSAGE_SET_LIST(&answer, permits, &permits);
    MESSAGE_SET_LIST(&answer, renewals, &renewals);
    MESSAGE_SET_LIST(&answer, previews, &previews);
    return message_clone(&answer);
}
