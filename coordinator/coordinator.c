#include "coordinator/coordinator.h"

#include "coordinator/api/events.h"
#include "coordinator/api/server.h"
#include "coordinator/coverage/host-releases.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/expiry.h"
#include "coordinator/fleet/previews.h"
#include "coordinator/fleet/relocations.h"
#include "coordinator/fleet/spend.h"
#include "coordinator/fleet/usage.h"
#include "coordinator/incident/drills.h"
#include "coordinator/incident/rotations.h"
#include "coordinator/jobs/images.h"
#include "coordinator/journal/alarms.h"
#include "coordinator/link/listener.h"
#include "coordinator/link/relocations.h"
#include "coordinator/link/updates.h"
#include "coordinator/model/paths.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/secrets/holdings.h"
#include "coordinator/secrets/secrets.h"
#include "coordinator/store/database.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define TICK_USEC (250 * USEC_PER_MSEC)
#define SLOW_TICK_USEC (2 * USEC_PER_SEC)
#define GREETING_STEP 256 /* sandboxes */

static void log_event(const Event *event) {
    if (isempty(event->owner))
        log_line(event->kind == EVENT_ALARM ? LOG_WARNING : LOG_INFO, "%s for %s: %s", event_kind_names[event->kind],
                 event->subject, event->detail);
}

/* A rotation's new keys are used only once they are stored. So is the old key to the secrets dropped only then. */
static void use_new_keys(void *userdata) {
    Coordinator *coordinator = userdata;
    const StoredKeys *stored = coordinator->fleet.keys;
    Error error;

    /* The keys in memory may be those of a later rotation. */
    if (--coordinator->uncommitted_rotations > 0)
        return;

    listener_change_key(&coordinator->hub, &coordinator->keys.link_secret);
    if (tls_identity_set(&coordinator->server.identity, stored->certificate, stored->tls_key, &error) < 0 ||
        keys_export_certificate(&coordinator->keys, &error) < 0 || vault_drop_old_key(&coordinator->vault, &error) < 0)
        log_error("%s", error.message);
}

static void note_rotation(Coordinator *coordinator, const Rotation *rotation) {
    if (rotation->ended_usec > 0)
        return;

    coordinator->uncommitted_rotations++;
    store_after_commit(coordinator->store, use_new_keys, coordinator);
}

static void observe(Change change, RecordKind kind, void *record, void *userdata) {
    Coordinator *coordinator = userdata;

    store_note(coordinator->store, change, kind, record);
    holdings_note(&coordinator->fleet, change, kind, record, now_realtime());
    containment_note(&coordinator->fleet, change, kind, record);
    usage_note(&coordinator->fleet, kind, record);
    updates_note(&coordinator->hub, change, kind, record);
    advisor_note(coordinator->syncer.advisor, change, kind, record);
    responder_note(&coordinator->responder, change, kind, record);
    images_note(&coordinator->jobs, kind);
    own_edge_note(&coordinator->own_edge, kind, record);
    if (kind == RECORD_ROTATION)
        note_rotation(coordinator, record);
    if (kind == RECORD_SANDBOX)
        census_count(&coordinator->census, record, change == CHANGE_DELETED);
    if (kind == RECORD_EVENT && change == CHANGE_SAVED)
        log_event(record);
}

static void advance_rollouts(Coordinator *coordinator, Clock now) {
    Pace *pace = &coordinator->pace;
    usec_t began = now_monotonic();

    if (began < pace->next_usec) {
        watch_arm(&coordinator->planning, pace->next_usec - began);
        return;
    }

    coordinator->fleet.plan_nodes_max = pace_begin_plan(pace, TAKE_VALUE(coordinator->api.longest_wait_usec, 0));
    rollouts_advance(&coordinator->fleet, now);
    pace_end_plan(pace, began, now_monotonic());
}

/* Draws the consequences of all that has changed, and commits. No order leaves without a commit, so most of this waits
 * for its turn at the store. A node that an alarm shuts out is disbelieved at once. */
static void settle(void *userdata) {
    Coordinator *coordinator = userdata;
    Clock now = clock_now();

    responder_act(&coordinator->responder, now.realtime);
    if (!store_may_flush(coordinator->store))
        return;

    sandboxes_expire(&coordinator->fleet, now.realtime);
    relocations_advance(&coordinator->fleet, now);
    advance_rollouts(coordinator, now);
    census_record(&coordinator->census, now.realtime);
    api_pass_on_events(&coordinator->api);
    webhooks_advance(&coordinator->webhooks);
    usage_save(&coordinator->fleet);
    updates_flush(&coordinator->hub);
    relocations_send_orders(&coordinator->hub, now.monotonic);
    store_flush(coordinator->store);
}

static void want_settling(void *userdata) {
    watch_trigger(&((Coordinator *)userdata)->settling);
}

/* For what need not follow each event at once. */
static void on_tick(void *userdata) {
    Coordinator *coordinator = userdata;

    rotations_advance(&coordinator->fleet, &coordinator->vault, now_realtime());
    drills_tend(&coordinator->fleet, now_realtime());
    node_requests_expire(&coordinator->node_requests);
    if (edges_forget_silent(&coordinator->edges, now_monotonic()))
        hub_send_edges(&coordinator->hub);
    want_settling(coordinator);
}

static void on_slow_tick(void *userdata) {
    Coordinator *coordinator = userdata;

    previews_prune(&coordinator->fleet);
    host_releases_review(&coordinator->census, now_realtime());
}

static void on_reply(const Node *node, const ToCoordinator *message, void *userdata) {
    Coordinator *coordinator = userdata;

    if (message->relay)
        tasks_take_relay(&coordinator->own_edge.tasks, node->link_key, message->relay);
    if (message->parcel)
        relocations_pass_parcel(&coordinator->hub, node, message->parcel);
    if (message->relocation) {
        relocations_take_report(&coordinator->fleet, node, message->relocation);
        want_settling(coordinator);
    }
    if (message->answer)
        node_requests_take_reply(&coordinator->node_requests, node, message->answer);
}

int coordinator_load_keys(Coordinator *coordinator, Error *error) {
    int r;

    r = keys_load(&coordinator->keys, error);
    if (r < 0)
        return r;

    return keys_export_certificate(&coordinator->keys, error);
}

static int listen_for_nodes(Coordinator *coordinator, Error *error) {
    int r;

    coordinator->hub = (Hub){
        .fleet = &coordinator->fleet,
        .store = coordinator->store,
        .on_reply = on_reply,
        .on_wants_flush = want_settling,
        .edges = &coordinator->edges,
        .userdata = coordinator,
        .vault = &coordinator->vault,
        .lease_usec = coordinator->config.lease_usec,
    };

    r = keys_load(&coordinator->keys, error);
    if (r < 0)
        return r;

    return listener_open(&coordinator->hub, &coordinator->config.link, &coordinator->keys.link_secret, error);
}

/* Only the first call tries. A failure is reported once the fleet is loaded. */
static void open_link(Coordinator *coordinator) {
    if (!coordinator->hub.fleet)
        coordinator->link_result = listen_for_nodes(coordinator, &coordinator->link_error);
}

static int take_record(RecordKind kind, void *record, void *userdata, Error *error) {
    Coordinator *coordinator = userdata;

    /* A million sandboxes take about as long to load as their nodes take to connect, so the two overlap. */
    if (kind == RECORD_SANDBOX && coordinator->event && coordinator->fleet.sandboxes.count % GREETING_STEP == 0) {
        open_link(coordinator);
        if (coordinator->link_result == 0)
            port_greet(&coordinator->hub.port);
    }

    if (kind == RECORD_COHORT || kind == RECORD_SAMPLE)
        return census_load(&coordinator->census, kind, record, error);
    return fleet_index(&coordinator->fleet, kind, record, error);
}

static int load_fleet(Coordinator *coordinator, Database *database, Error *error) {
    int r;

    r = store_open(database, &coordinator->store, error);
    if (r < 0)
        return r;

    return store_load(coordinator->store, take_record, coordinator, error);
}

int coordinator_open(Coordinator *coordinator, Purpose purpose, Error *error) {
    const CoordinatorConfig *config = &coordinator->config;
    Database *database = NULL;
    int r;

    coordinator->fleet = (Fleet){.observer = observe, .userdata = coordinator, .denial_burst = config->denial_burst};
    coordinator->census = (Census){.fleet = &coordinator->fleet, .reporting_labels = &config->reporting_labels};
    coordinator->keys = (Keys){.fleet = &coordinator->fleet, .tls_names = &config->tls_names};
    coordinator->responder = (Responder){.fleet = &coordinator->fleet, .rules = &config->alarm_rules};

    r = state_enter(config, purpose == TO_CREATE, error);
    if (r < 0)
        return r;

    if (purpose == TO_CREATE) {
        r = state_check_no_other_fleet(config, error);
        if (r < 0)
            return r;
    }

    r = state_lead(config, purpose, &database, error);
    if (r < 0)
        return r;

    coordinator->event = purpose == TO_SERVE ? loop_new() : NULL;
    r = load_fleet(coordinator, database, error);
    if (r < 0)
        return error_prefix(error, r, "cannot use %s", config->state);
    return 0;
}

/* The epoch follows the clock where it can, so that it also grows past a restored backup's. */
static int begin_epoch(Coordinator *coordinator, Error *error) {
    Identity *identity = coordinator->fleet.identity;
    int r;

    identity->epoch = MAX(identity->epoch + 1, now_realtime() / USEC_PER_SEC);
    fleet_save(&coordinator->fleet, RECORD_IDENTITY, identity);
    spend_start(&coordinator->fleet);
    usage_start(&coordinator->fleet);

    MAP_FOREACH(Sandbox, sandbox, &coordinator->fleet.sandboxes) {
        census_count(&coordinator->census, sandbox, false);
        holdings_note(&coordinator->fleet, CHANGE_TOUCHED, RECORD_SANDBOX, sandbox, now_realtime());
        containment_note(&coordinator->fleet, CHANGE_TOUCHED, RECORD_SANDBOX, sandbox);
    }

    r = store_commit(coordinator->store, error);
    if (r < 0)
        return r;

    if (coordinator->vault.is_stale)
        return 0;
    return vault_drop_old_key(&coordinator->vault, error);
}

/* Under a wrong key the fleet is still patched, and each secret works again once it is set anew. */
int coordinator_open_vault(Coordinator *coordinator, Error *error) {
    const char *path = coordinator->config.secrets_key_file, *hash = coordinator->fleet.identity->key_hash;
    Vault *vault = &coordinator->vault;
    Error warning;
    int r;

    r = vault_open(path, coordinator->fleet.secrets.count == 0, vault, error);
    if (r < 0)
        return r;

    vault->is_stale = database_is_shared(coordinator->config.database) && !vault_has_key(vault, hash);
    if (vault_check_not_stale(vault, &warning) < 0)
        alarm_raise(&coordinator->fleet, ALARM_STALE_KEY, "coordinator", warning.message, now_realtime());
    else if (!streq(hash, vault_key_hash(vault).hex) || vault->old_key)
        secrets_reseal(&coordinator->fleet, vault); /* the last leader may have ended while it changed the key */

    MAP_FOREACH(Secret, secret, &coordinator->fleet.secrets) {
        _cleanup_(text_wipep) char *value = vault_decrypt(&coordinator->vault, secret);

        secret->is_unreadable = !value && !isempty(secret->ciphertext);
        if (secret->is_unreadable)
            log_error("secret %s cannot be used: %s is not its key, or its record was changed", secret->name, path);
    }
    return 0;
}

static void start_background_work(Coordinator *coordinator, sd_event *event) {
    const CoordinatorConfig *config = &coordinator->config;
    Fleet *fleet = &coordinator->fleet;
    Store *store = coordinator->store;
    Advisor *advisor = advisor_new(event, fleet);

    coordinator->jobs = (Jobs){
        .fleet = fleet,
        .store = store,
        .vault = &coordinator->vault,
        .trusted = config->trusted.count > 0 ? &config->trusted : NULL,
    };
    jobs_start(&coordinator->jobs, event);

    coordinator->syncer = (Syncer){
        .fleet = fleet,
        .store = store,
        .advisor = advisor,
        .worker = worker_new(event, 1),
        .interval_usec = config->feed_sync_usec,
        .hosts = &config->feed_hosts,
    };
    syncer_start(&coordinator->syncer, event);

    coordinator->pruner = (Pruner){.fleet = fleet, .store = store, .retention_usec = config->audit_retention_usec};
    pruner_start(&coordinator->pruner, event);

    coordinator->deadlines =
        (Deadlines){.census = &coordinator->census, .advisor = advisor, .rules = &config->deadlines};
    deadlines_start(&coordinator->deadlines, event);

    coordinator->webhooks = (Webhooks){.fleet = fleet, .store = store};
    webhooks_start(&coordinator->webhooks, event, &config->webhooks);
}

static int start_api(Coordinator *coordinator, sd_event *event, Error *error) {
    const CoordinatorConfig *config = &coordinator->config;
    const StoredKeys *keys = coordinator->fleet.keys;
    int r;

    coordinator->api = (Api){
        .fleet = &coordinator->fleet,
        .store = coordinator->store,
        .census = &coordinator->census,
        .edges = &coordinator->edges,
        .own_edge = &coordinator->own_edge,
        .syncer = &coordinator->syncer,
        .advisor = coordinator->syncer.advisor,
        .deadlines = &coordinator->deadlines,
        .webhooks = &coordinator->webhooks,
        .node_requests = &coordinator->node_requests,
        .jobs = &coordinator->jobs,
        .alarm_rules = &config->alarm_rules,
        .keys = &coordinator->keys,
        .windows = config->windows,
        .vault = &coordinator->vault,
        .lease_usec = config->lease_usec,
        .kernel_downloads_max = config->kernel_downloads_max,
        .link_port = config->link.port,
        .sign_in = {.settings = &config->oidc, .keys = &coordinator->keys, .store = coordinator->store},
    };
    api_start(&coordinator->api, event);

    r = tls_identity_set(&coordinator->server.identity, keys->certificate, keys->tls_key, error);
    if (r < 0)
        return r;

    return api_listen(&coordinator->api, &coordinator->server, event, &config->api, error);
}

/* Nodes and the command line know the coordinator by its own key. So the company's certificate has its own address. */
static int start_public_api(Coordinator *coordinator, sd_event *event, Error *error) {
    CoordinatorConfig *config = &coordinator->config;
    int r;

    if (!config->public_files.certificate_path)
        return 0;

    r = tls_files_load(&config->public_files, &coordinator->public_server.identity, error);
    if (r < 0)
        return r;

    tls_files_follow(&config->public_files, event);
    return api_listen(&coordinator->api, &coordinator->public_server, event, &config->public, error);
}

static int serve(Coordinator *coordinator, Error *error) {
    const CoordinatorConfig *config = &coordinator->config;
    sd_event *event = coordinator->event;
    int r;

    open_link(coordinator);
    if (coordinator->link_result < 0)
        return error_set(error, coordinator->link_result, "%s", coordinator->link_error.message);

    r = begin_epoch(coordinator, error);
    if (r < 0)
        return r;

    watch_deferred(&coordinator->settling, event, settle, coordinator);
    watch_timer(&coordinator->planning, event, want_settling, coordinator);
    watch_every(&coordinator->tick, event, TICK_USEC, on_tick, coordinator);
    watch_every(&coordinator->slow_tick, event, SLOW_TICK_USEC, on_slow_tick, coordinator);
    store_start(coordinator->store, event, want_settling, coordinator);

    coordinator->edges =
        (Edges){.fleet = &coordinator->fleet, .keys = &coordinator->keys, .started_usec = now_monotonic()};
    own_edge_start(&coordinator->own_edge, event, &coordinator->hub, &coordinator->config.previews);
    coordinator->node_requests.hub = &coordinator->hub;
    listener_start(&coordinator->hub, event);
    start_background_work(coordinator, event);
    r = start_api(coordinator, event, error);
    if (r < 0)
        return r;

    r = start_public_api(coordinator, event, error);
    if (r < 0)
        return r;

    log_info("serving fleet %s on %s, port %u", coordinator->fleet.identity->fleet, config->api.host, config->api.port);
    loop_run(event);
}

int coordinator_serve(Coordinator *coordinator, Error *error) {
    int r;

    r = coordinator_open(coordinator, TO_SERVE, error);
    if (r < 0)
        return r;

    r = coordinator_load_keys(coordinator, error);
    if (r < 0)
        return r;

    r = coordinator_open_vault(coordinator, error);
    if (r < 0)
        return r;

    return serve(coordinator, error);
}
