#include "edge/e2b/control.h"

#include <sodium.h>

#include "edge/e2b/replies.h"
#include "lib/base/text.h"
#include "lib/client/e2b-key.h"

#define USUAL_THREADS 16
#define OTHER_THREADS 4
#define USUAL_THREADS_PER_TOKEN 4

#define PAUSE_USEC_MIN (20 * USEC_PER_MSEC)
#define PAUSE_USEC_MAX (500 * USEC_PER_MSEC)
#define FORGET_USEC (10 * USEC_PER_MINUTE)

typedef struct TokenUse {
    Digest digest;
    bool is_proven;
    size_t calls, usual_threads, other_threads;
    usec_t used_usec;
} TokenUse;

typedef struct Job {
    ControlCall call;
    Control *control;
    const ControlRoute *route;
    HttpRequest *http;
    TokenUse *use;
    size_t *threads; /* the count that it is among while it runs */
    Watch timer;
    int result;
} Job;

const ControlRoute *control_route_find(const HttpRequest *http) {
    const ControlRoute *const tables[] = {lifecycle_routes, listing_routes, snapshot_routes};
    _cleanup_free_ char *name = NULL;

    ARRAY_FOREACH(table, tables, ELEMENTSOF(tables))
        for (const ControlRoute *route = *table; route->method; route++)
            if (streq(route->method, http_method(http)) && http_path_matches(http, route->path, &name, NULL))
                return route;
    return NULL;
}

static void job_free(Job *job) {
    ControlCall *call = &job->call;

    if (job->use) {
        job->use->calls--;
        job->control->count--;
    }
    if (job->use && job->use->calls == 0 && !job->use->is_proven)
        free(map_remove(&job->control->callers, job->use->digest.hex));

    watch_stop(&job->timer);
    document_done(&call->body);
    json_decref(call->settings);
    json_decref(call->query);
    json_decref(call->sandbox);
    json_decref(call->forks);
    json_decref(call->answer);
    free(call->next_page);
    free(call->name);
    sodium_memzero(&call->api, sizeof(call->api));
    free(job);
}

static void do_nothing(void *userdata) {
}

static void finish(Job *job) {
    ControlCall *call = &job->call;

    if (job->result == 0 && !isempty(call->next_page))
        http_add_header(job->http, "X-Next-Token", call->next_page);

    if (job->result == 0)
        reply_json(job->http, (unsigned)call->status, TAKE_PTR(call->answer));
    else if (call->status > 0)
        reply_status(job->http, (unsigned)call->status, call->error.message);
    else
        reply_failure(job->http, job->result, call->error.message);
    job_free(job);
}

/* Once a call has changed something, it must see that through, so it waits out a refusal for its rate. */
static void run_step(void *userdata) {
    Job *job = userdata;
    ControlCall *call = &job->call;

    job->result = call->step(call);
    if (job->result < 0 && call->status == 429 && call->step != job->route->first)
        job->result = control_wait(call, "being refused for its token's rate");
}

static void end_step(void *userdata) {
    Job *job = userdata;
    usec_t waited = now_monotonic() - job->call.started_usec;

    --*job->threads;
    job->use->is_proven = job->result >= 0 || (job->use->is_proven && job->call.status != 401);
    if (job->use->is_proven)
        http_admit(job->http, do_nothing, NULL);

    if (job->result == STEP_AGAIN)
        watch_arm(&job->timer, MIN(MAX(waited / 20, PAUSE_USEC_MIN), PAUSE_USEC_MAX));
    else
        finish(job);
}

static void submit(void *userdata) {
    Job *job = userdata;
    const Control *control = job->control;
    bool is_usual = job->use->is_proven && !job->route->is_slow;
    Worker *other = job->use->is_proven ? control->slow : control->unproven;

    job->threads = is_usual ? &job->use->usual_threads : &job->use->other_threads;
    if (*job->threads >= (is_usual ? USUAL_THREADS_PER_TOKEN : 1)) {
        watch_arm(&job->timer, PAUSE_USEC_MIN);
        return;
    }

    ++*job->threads;
    worker_submit(is_usual ? control->usual : other, run_step, end_step, job);
}

static int read_key(Job *job) {
    _cleanup_json_ json_t *key = e2b_key_read(text_or(http_header(job->http, "X-API-Key"), ""));

    if (!key || api_client_init(&job->call.api, job->control->coordinator, json_text_at(key, E2B_KEY_TOKEN)) < 0)
        return error_set(&job->call.error, -ENOKEY, "send the key that `refit e2b env` prints, in X-API-Key");

    job->call.settings = json_incref(json_at(key, E2B_KEY_SETTINGS));
    return 0;
}

static int read_request(Job *job) {
    const Buffer *body = http_body(job->http);
    ControlCall *call = &job->call;
    int r;

    r = http_check_body(job->http, &call->error);
    if (r < 0)
        return r;

    r = http_check_query(job->http, job->route->query, &call->error);
    if (r < 0)
        return r;

    http_path_matches(job->http, job->route->path, &call->name, NULL);
    for (const char *const *name = job->route->query; name && *name; name++)
        if (http_query(job->http, *name))
            json_object_set_new(call->query, *name, json_exact_text(http_query(job->http, *name)));

    return json_parse(call->body.name, body->size > 0 ? body->data : "{}", body->size > 0 ? body->size : strlen("{}"),
                      &call->body.root, &call->error);
}

static int count_job(Job *job) {
    const Digest digest = digest_of(job->call.api.token, strlen(job->call.api.token));
    Control *control = job->control;
    TokenUse *use = map_get(&control->callers, digest.hex);

    if (control->count >= (use && use->is_proven ? CONTROL_CALLS_MAX : CONTROL_CALLS_MAX / 4) ||
        (use && use->calls >= CONTROL_CALLS_PER_TOKEN_MAX))
        return error_set(&job->call.error, -EUSERS, "too many calls are under way, at this edge or with this key");

    if (!use) {
        use = xmemdup(&(TokenUse){.digest = digest}, sizeof(TokenUse));
        map_put(&control->callers, use->digest.hex, use);
    }
    use->used_usec = now_monotonic();
    use->calls++;
    control->count++;
    job->use = use;
    return 0;
}

static int begin(Job *job) {
    int r;

    r = read_key(job);
    if (r < 0)
        return r;

    r = read_request(job);
    if (r < 0)
        return r;

    return count_job(job);
}

void control_serve(Control *control, const ControlRoute *route, HttpRequest *http) {
    Job *job = new0(Job);

    *job = (Job){
        .call =
            {
                .query = json_object(),
                .body.name = "the request",
                .domain = control->domain,
                .step = route->first,
                .started_usec = now_monotonic(),
            },
        .control = control,
        .route = route,
        .http = http,
    };
    job->result = begin(job);
    if (job->result < 0) {
        finish(job);
        return;
    }

    /* It may take longer than a stranger is waited for. */
    if (job->use->is_proven)
        http_admit(http, do_nothing, NULL);
    watch_timer(&job->timer, control->event, submit, job);
    submit(job);
}

static void forget_idle(void *userdata) {
    Control *control = userdata;

    /* Backwards, because the last entry takes the place of one that goes. */
    for (size_t i = control->callers.count; i-- > 0;) {
        const TokenUse *use = control->callers.entries[i].value;

        if (use->calls == 0 && now_monotonic() > use->used_usec + FORGET_USEC)
            free(map_remove(&control->callers, use->digest.hex));
    }
}

void e2b_control_start(Control *control, sd_event *event) {
    control->event = event;
    control->usual = worker_new(event, USUAL_THREADS);
    control->slow = worker_new(event, OTHER_THREADS);
    control->unproven = worker_new(event, OTHER_THREADS);
    watch_every(&control->tick, event, FORGET_USEC, forget_idle, control);
}
