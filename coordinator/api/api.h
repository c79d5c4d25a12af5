/* The HTTP API: who is asking, which route, and how it is answered. The routes are in the files beside this
 * one, and proto/openapi.yaml describes them.
 *
 * No answer leaves before the store has committed all that came before it, so not even a read can show
 * something that a crash would undo. The exception is a gauge: a figure that follows what the nodes report, which they
 * would report again. It waits only for what someone has done. */
#pragma once

#include <stdatomic.h>

#include "coordinator/advisor/sync.h"
#include "coordinator/api/bulk.h"
#include "coordinator/coverage/deadlines.h"
#include "coordinator/fleet/clock.h"
#include "coordinator/incident/responder.h"
#include "coordinator/keys.h"
#include "coordinator/link/questions.h"
#include "coordinator/link/tasks.h"
#include "coordinator/webhooks/webhooks.h"
#include "lib/base/http-server.h"
#include "lib/base/schema.h"
#include "lib/client/token.h"

#define JSON_BODY_SIZE_MAX MIB

typedef struct Api {
    Fleet *fleet;
    Store *store;
    Census *census;
    Tasks *tasks;
    Questions *questions;
    Syncer *syncer;
    Advisor *advisor;
    Deadlines *deadlines;
    const Webhooks *webhooks;

    char *windows;          /* for rollouts that name none */
    const Keyring *trusted; /* NULL to leave signatures to the nodes */
    const AlarmRules *alarm_rules;
    Keys *keys;
    Vault *vault;
    usec_t lease_usec;
    uint64_t kernel_downloads_max;
    uint16_t link_port;

    HttpServer server;
    BulkQueue bulk;

    /* Each has its own threads, so that a fix is never queued behind an image or a backup. */
    Worker *kernel_worker, *image_worker, *backup_worker;
    Vector watched; /* the requests whose work ends if their client goes */
    Watch watching;

    bool is_backing_up;
    Vector downloads; /* the requests whose files are on their way */
    Vector followers; /* of the events */
    uint64_t noted_event, committed_event;
} Api;

/* The caller has filled in all but the server's callbacks. Takes `listen_fd`. */
int api_start(Api *api, sd_event *event, int listen_fd, Error *error);

/* Passes new events on to those who follow them, once they are stored. */
void api_advance(Api *api);

typedef struct Caller {
    Role role;
    char name[NAME_LENGTH_MAX + 1]; /* the token's, or the node's */
    Id id;
    Digest token_hash;
    uint64_t round; /* its token's */
} Caller;

typedef struct Request {
    Api *api;
    HttpRequest *http;
    const struct Route *route;
    Caller caller;
    char *parameter, *second_parameter; /* what the route's "*"s matched */
    Document body;
    bool is_audited;
    BulkTurn *turn;           /* NULL unless its route is bulk */
    atomic_bool is_abandoned; /* see request_watch_client() */
    usec_t download_usec;     /* monotonic: when its file began to leave */
    Error error;
} Request;

#define FOR_ADMINS BIT(ROLE_ADMIN)
#define FOR_OPERATORS (BIT(ROLE_OPERATOR) | FOR_ADMINS)
#define FOR_RUNNERS (BIT(ROLE_RUNNER) | FOR_OPERATORS)
#define FOR_VIEWERS (BIT(ROLE_VIEWER) | FOR_OPERATORS)
#define FOR_ANYONE (BIT(ROLE_RUNNER) | FOR_VIEWERS)

typedef struct Route {
    const char *method; /* NULL ends a table */
    const char *path;
    unsigned roles;

    /* Fails with an error to send back. Or else sees to it that the request is answered, now or later. */
    int (*handle)(Request *request);

    const char *const *query; /* the parameters that it knows */
    uint64_t upload_limit;    /* if not 0, the body is a file */
    bool is_gauge;
    bool is_bulk;      /* it waits for its turn; see bulk.h */
    bool streams_body; /* `handle` is called before the body, and takes it as it comes */

    enum {
        AUDIT_UNLESS_GET,
        AUDIT_ALWAYS,
        AUDIT_OWN, /* it changes nothing, or writes entries that say more */
    } audit;
} Route;

#define QUERY(...) ((const char *const[]){__VA_ARGS__, NULL})

extern const Route access_routes[], node_routes[], kernel_routes[], image_routes[], sandbox_routes[], exec_routes[],
    file_routes[], rollout_routes[], feed_routes[], policy_routes[], triage_routes[], cve_routes[], coverage_routes[],
    secret_routes[], alarm_routes[], plan_routes[], event_routes[], containment_routes[], latency_routes[],
    metrics_routes[], session_routes[], audit_routes[], incident_routes[], rotation_routes[], drill_routes[],
    posture_routes[], backup_routes[];

/* Each of these ends the request. The first takes `body`, and returns 0. */
int request_reply(Request *request, unsigned status, json_t *body);
int request_reply_text(Request *request, const char *content_type, const char *text);
int request_reply_file(Request *request, const char *folder, const char *name);
void request_fail(Request *request, int code);

/* Gives NULL for a record that is to be left out. */
typedef json_t *(*Describer)(const Request *request, const void *record);

/* {key: [...], "next": CURSOR}: a page of the records in the order of their keys. The route takes PAGING, and any
 * other parameter of it that is named as one of a row's keys is a filter. The second also sends it. */
int request_page(Request *request, const char *key, const Map *records, Describer describe, json_t **ret);
int request_reply_list(Request *request, const char *key, const Map *records, Describer describe);

/* The same for a long list. `is_wanted` has the last word: neither `describe` nor a filter may leave out more. */
int request_reply_long_list(Request *request, const char *key, const Map *records,
                            bool (*is_wanted)(const void *record, const void *userdata), const void *userdata,
                            Describer describe);
#define PAGING "limit", "cursor"

/* For a list whose order needs keys of its own. */
typedef struct KeyedList {
    Map records;
    Vector keys;
} KeyedList;

void keyed_list_add(KeyedList *list, char *key, const void *record); /* takes `key` */
void keyed_list_done(KeyedList *list);

/* As the start of a key, for an order by a number that is rising or falling. */
#define KEY_NUMBER "%020" PRIu64

/* Enters a request that has worked in the audit log, as its route says. request_reply() does so itself. `reply` may be
 * NULL. */
void request_audit(Request *request, const json_t *reply);

/* From now on, sets `is_abandoned` soon after the client has gone, for a worker's thread to see. */
void request_watch_client(Request *request);

/* For a handler that answers through request->http itself. */
void request_free(Request *request);

/* Reads the JSON body, where none counts as {}: into request->body, or on into a struct. */
int request_parse_body(Request *request);
int request_read_body(Request *request, const Field *fields, void *target);

/* Fails unless the route's "*" is a name that something new may have. */
int request_check_name(Request *request);

/* An index into `choices`, which ends with NULL. It is 0 if the parameter is absent. */
int request_query_choice(Request *request, const char *name, const char *const *choices);

/* Each leaves `ret` as it is if the parameter is absent. */
int request_query_flag(Request *request, const char *name, bool *ret);
int request_query_count(Request *request, const char *name, uint64_t min, uint64_t max, uint64_t *ret);
int request_query_time(Request *request, const char *name, usec_t *ret);

/* Work for another thread. `run` returns what a handler would, and the reply through `reply`. */
typedef struct Errand {
    Request *request;
    int (*run)(struct Errand *errand);
    void (*release)(struct Errand *errand); /* frees what it holds, but not itself; may be NULL */
    int (*finish)(struct Errand *errand);   /* if set, goes on as a handler does, on the loop */

    json_t *reply;
    json_t *feed_warnings;
    char *text; /* the reply, as it is sent */
    int result;
} Errand;

/* Has the advisor's thread run it, answers with a 200, and frees it. It is the first member of its allocation. */
int request_ask_advisor(Errand *errand);

/* The body's "environment", which may be NULL. */
int request_check_environment(Request *request, json_t *environment);

/* A sandbox's `secrets`, with those changes, if the caller may make them. The caller frees it, after a failure too. */
int request_change_secrets(Request *request, const char *old, const Vector *added, const Vector *removed, char **ret);

/* The sandbox that the route names, if the caller may see it. */
int request_find_sandbox(Request *request, Sandbox **ret);

/* {"digest", "release"}, or null for "". */
json_t *describe_kernel_briefly(const Fleet *fleet, const char *digest);

json_t *describe_rollout_terms(const Fleet *fleet, const Rollout *rollout);
json_t *describe_rollout(const Fleet *fleet, const Rollout *rollout);
json_t *describe_incident(const Request *request, const void *record);

/* With 0, the latest that is open and no drill, or NULL. Refuses one that is closed. */
int request_choose_incident(Request *request, uint64_t id, Incident **ret);
