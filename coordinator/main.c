/* refit-coordinator: holds the desired state, plans rollouts, computes coverage and serves the API.
 *
 * Each event changes the fleet in memory, and observe() passes every change on. Between events, settle()
 * draws the consequences and hands the whole to the store. Answers and orders leave once that has committed. */
#include "coordinator/api/api.h"
#include "coordinator/check.h"
#include "coordinator/files.h"
#include "coordinator/fleet/alarms.h"
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/fleet/tokens.h"
#include "coordinator/incident/drills.h"
#include "coordinator/incident/rotations.h"
#include "coordinator/pruner.h"
#include "coordinator/rollout/rollouts.h"
#include "coordinator/secrets/holdings.h"
#include "coordinator/secrets/secrets.h"
#include "coordinator/state.h"
#include "coordinator/transplant.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/program.h"
#include "lib/base/text.h"

#define ADMIN_TOKEN_NAME "admin"
#define TICK_USEC (250 * USEC_PER_MSEC)
#define QUICK_PLAN_USEC (5 * USEC_PER_MSEC)

typedef struct Coordinator {
    CoordinatorConfig config;
    sd_event *event; /* NULL unless it is to serve */
    Keys keys;
    Vault vault;
    Fleet fleet;
    Store *store;
    Census census;
    Hub hub;
    int link_result;
    Error link_error;
    Tasks tasks;
    Questions questions;
    Responder responder;
    Syncer syncer;
    Deadlines deadlines;
    Webhooks webhooks;
    Pruner pruner;
    Api api;
    Watch settling, tick, planning;
    usec_t planning_usec; /* monotonic: not before this */
} Coordinator;

static void log_event(const Event *event) {
    if (isempty(event->owner))
        log_line(event->kind == EVENT_ALARM ? LOG_WARNING : LOG_INFO, "%s for %s: %s", event_kind_names[event->kind],
                 event->subject, event->detail);
}

static void observe(Change change, RecordKind kind, void *record, void *userdata) {
    Coordinator *coordinator = userdata;

    store_note(coordinator->store, change, kind, record);
    holdings_note(&coordinator->fleet, change, kind, record, now_realtime());
    containment_note(&coordinator->fleet, change, kind, record);
    hub_note(&coordinator->hub, change, kind, record);
    advisor_note(coordinator->syncer.advisor, change, kind, record);
    responder_note(&coordinator->responder, change, kind, record);
    if (kind == RECORD_SANDBOX)
        census_count(&coordinator->census, record, change == CHANGE_DELETED);
    if (kind == RECORD_EVENT && change == CHANGE_SAVED)
        log_event(record);
}

/* No order can leave during a commit. And a large fleet takes long to plan for, so other work then gets its turn. */
static void advance_rollouts(Coordinator *coordinator, Clock now) {
    usec_t duration;

    if (store_is_committing(coordinator->store) || now.monotonic < coordinator->planning_usec) {
        watch_arm(&coordinator->planning,
                  MAX(coordinator->planning_usec, now.monotonic + QUICK_PLAN_USEC) - now.monotonic);
        return;
    }

    rollouts_advance(&coordinator->fleet, now);
    duration = now_monotonic() - now.monotonic;
    if (duration > QUICK_PLAN_USEC)
        coordinator->planning_usec = now.monotonic + duration + MIN(duration, TICK_USEC);
}

static void settle(void *userdata) {
    Coordinator *coordinator = userdata;
    Clock now = clock_now();

    responder_act(&coordinator->responder, now.realtime);
    sandboxes_expire(&coordinator->fleet, now.realtime);
    advance_rollouts(coordinator, now);
    census_record(&coordinator->census, now.realtime);
    tasks_advance(&coordinator->tasks);
    api_advance(&coordinator->api);
    webhooks_advance(&coordinator->webhooks);
    hub_flush(&coordinator->hub);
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
    questions_expire(&coordinator->questions);
    want_settling(coordinator);
}

static void on_reply(const Node *node, const ToCoordinator *message, void *userdata) {
    Coordinator *coordinator = userdata;

    if (message->relay)
        tasks_take_relay(&coordinator->tasks, node, message->relay);
    if (message->answer)
        questions_take_answer(&coordinator->questions, node, message->answer);
}

/* Only the first call tries. A failure is told once the fleet is loaded. */
static void open_link(Coordinator *coordinator) {
    const CoordinatorConfig *config = &coordinator->config;
    Error *error = &coordinator->link_error;
    Hub *hub = &coordinator->hub;

    if (hub->fleet)
        return;

    *hub = (Hub){&coordinator->fleet, coordinator->store,  on_reply,          want_settling,
                 coordinator,         &coordinator->vault, config->lease_usec};
    coordinator->link_result =
        keys_load(&coordinator->keys, error)
            ?: hub_listen(hub, coordinator->event, &config->link, &coordinator->keys.link_secret, error);
}

static int take_record(RecordKind kind, void *record, void *userdata, Error *error) {
    Coordinator *coordinator = userdata;

    /* A million sandboxes take about as long to load as their nodes take to connect, so the two overlap. */
    if (kind == RECORD_SANDBOX && coordinator->event)
        open_link(coordinator);

    if (kind == RECORD_COHORT || kind == RECORD_SAMPLE)
        return census_load(&coordinator->census, kind, record, error);
    return fleet_index(&coordinator->fleet, kind, record, error);
}

static int open_state(Coordinator *coordinator, Purpose purpose, Error *error) {
    const CoordinatorConfig *config = &coordinator->config;
    Database *database = NULL;
    int r;

    coordinator->fleet = (Fleet){.observer = observe, .userdata = coordinator, .denial_burst = config->denial_burst};
    coordinator->census = (Census){&coordinator->fleet, &config->reporting_labels};
    coordinator->keys = (Keys){&coordinator->fleet, &config->tls_names};
    coordinator->responder = (Responder){&coordinator->fleet, &config->alarm_rules};

    r = state_enter(config, purpose == TO_CREATE, error);
    if (r >= 0 && purpose == TO_CREATE)
        r = state_check_no_other_fleet(config, error);
    if (r >= 0)
        r = state_lead(config, purpose, &database, error);
    if (r < 0)
        return r;

    coordinator->event = purpose == TO_SERVE ? loop_new() : NULL;
    r = store_open(database, &coordinator->store, error);
    if (r >= 0)
        r = store_load(coordinator->store, take_record, coordinator, error);
    return r < 0 ? error_prefix(error, r, "cannot use %s", config->state) : 0;
}

static int create_fleet(Coordinator *coordinator, Error *error) {
    Identity *identity = record_new(RECORD_IDENTITY);

    string_replace(&identity->fleet, id_random().hex);
    fleet_add(&coordinator->fleet, RECORD_IDENTITY, identity);
    return channel_create(&coordinator->fleet, DEFAULT_CHANNEL, "", &(Channel *){NULL}, error);
}

/* The token goes to a file and not to standard output, which often ends up in a log. */
static int issue_admin_token(Coordinator *coordinator, bool json, Error *error) {
    Token *old = token_find_by_name(&coordinator->fleet, ADMIN_TOKEN_NAME);
    _cleanup_free_ char *text = NULL, *line = NULL, *path = NULL, *report = NULL;
    _cleanup_json_ json_t *result = NULL;
    int r;

    if (old)
        fleet_delete(&coordinator->fleet, RECORD_TOKEN, old);
    r = token_issue(&coordinator->fleet, &coordinator->keys.pin, ADMIN_TOKEN_NAME, ROLE_ADMIN, 0, now_realtime(),
                    &(Token *){NULL}, &text, error);
    if (r < 0)
        return r;

    audit_add(&coordinator->fleet, &(Deed){"(console)", old ? "recover" : "create", "token " ADMIN_TOKEN_NAME},
              now_realtime());
    line = xasprintf("%s\n", text);
    r = file_write_text(ADMIN_TOKEN_PATH, line, 0600, error);
    if (r >= 0)
        r = store_commit(coordinator->store, error);
    if (r < 0)
        return r;

    path = must(realpath(ADMIN_TOKEN_PATH, NULL));
    result = json_build("{ss so}", "fleet", coordinator->fleet.identity->fleet, "admin_token_file", json_text(path));
    report = json ? json_format(result, true)
                  : xasprintf("The admin token is in %s.%s", path, old ? " The old one no longer works." : "");
    puts(report);
    return 0;
}

/* The epoch follows the clock where it can, so that it also grows past a restored backup's. */
static int begin_epoch(Coordinator *coordinator, Error *error) {
    Identity *identity = coordinator->fleet.identity;

    identity->epoch = MAX(identity->epoch + 1, now_realtime() / USEC_PER_SEC);
    fleet_save(&coordinator->fleet, RECORD_IDENTITY, identity);

    MAP_FOREACH(Sandbox, sandbox, &coordinator->fleet.sandboxes) {
        census_count(&coordinator->census, sandbox, false);
        holdings_note(&coordinator->fleet, CHANGE_TOUCHED, RECORD_SANDBOX, sandbox, now_realtime());
        containment_note(&coordinator->fleet, CHANGE_TOUCHED, RECORD_SANDBOX, sandbox);
    }

    return store_commit(coordinator->store, error)
               ?: coordinator->vault.is_stale ? 0
                                              : vault_drop_old_key(&coordinator->vault, error);
}

/* Under a wrong key the fleet is still patched, and each secret works again once it is set anew. */
static int open_vault(Coordinator *coordinator, Error *error) {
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

static int start_api(Coordinator *coordinator, sd_event *event, Error *error) {
    const CoordinatorConfig *config = &coordinator->config;
    Advisor *advisor = advisor_new(event, &coordinator->fleet);
    int listen_fd = address_listen(&config->api, error);

    if (listen_fd < 0)
        return listen_fd;

    coordinator->syncer =
        (Syncer){&coordinator->fleet, coordinator->store, advisor, worker_new(event, 1), config->feed_sync_usec};
    coordinator->syncer.hosts = &config->feed_hosts;
    syncer_start(&coordinator->syncer, event);
    coordinator->deadlines = (Deadlines){&coordinator->census, advisor, &config->deadlines};
    deadlines_start(&coordinator->deadlines, event);
    coordinator->webhooks = (Webhooks){&coordinator->fleet, coordinator->store};
    webhooks_start(&coordinator->webhooks, event, &config->webhooks);
    coordinator->api = (Api){
        .fleet = &coordinator->fleet,
        .store = coordinator->store,
        .census = &coordinator->census,
        .tasks = &coordinator->tasks,
        .syncer = &coordinator->syncer,
        .advisor = advisor,
        .deadlines = &coordinator->deadlines,
        .webhooks = &coordinator->webhooks,
        .questions = &coordinator->questions,
        .alarm_rules = &config->alarm_rules,
        .keys = &coordinator->keys,
        .windows = config->windows,
        .trusted = config->trusted.count > 0 ? &config->trusted : NULL,
        .vault = &coordinator->vault,
        .lease_usec = config->lease_usec,
        .kernel_downloads_max = config->kernel_downloads_max,
        .link_port = config->link.port,
        .server = {coordinator->fleet.keys->certificate, coordinator->fleet.keys->tls_key, UPLOADS_FOLDER},
    };
    return api_start(&coordinator->api, event, listen_fd, error);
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
    store_start(coordinator->store, event, want_settling, coordinator);
    coordinator->pruner = (Pruner){&coordinator->fleet, coordinator->store, config->audit_retention_usec};
    pruner_start(&coordinator->pruner, event);

    coordinator->tasks.hub = coordinator->questions.hub = &coordinator->hub;
    hub_start(&coordinator->hub);
    r = start_api(coordinator, event, error);
    if (r < 0)
        return r;

    log_info("serving fleet %s on %s, port %u", coordinator->fleet.identity->fleet, config->api.host, config->api.port);
    loop_run(event);
}

static const Option options[] = {
    {"config", "FILE", "The configuration (default: " COORDINATOR_CONFIG_PATH ", if it exists)"},
    {"init", NULL, "Make the keys, the database and a first admin token, and exit"},
    {"recover-admin", NULL, "Replace that token, and exit; the coordinator must be stopped"},
    {"recover-key", NULL, "Let the next leader's key to the secrets replace a lost one, and exit"},
    {"check", NULL, "Check the configuration and this host, say how to mend each finding, and exit"},
    {"restore", "FILE", "Make a fleet of a file from `refit backup`, and exit"},
    {"move-database", NULL, "Move the fleet from SQLite to the configuration's PostgreSQL, and exit"},
    {"version", NULL, "Print the version"},
    {0},
};

static int start(Coordinator *coordinator, Purpose purpose, bool json, Error *error) {
    int r;

    if (purpose == TO_SERVE) {
        log_as_daemon();
        program_hide_memory();
    }

    r = open_state(coordinator, purpose, error);
    if (r >= 0 && purpose == TO_CREATE)
        r = create_fleet(coordinator, error);
    if (r >= 0)
        r = keys_load(&coordinator->keys, error) ?: keys_export_certificate(&coordinator->keys, error);
    if (r >= 0 && purpose != TO_CHANGE)
        r = open_vault(coordinator, error);
    if (r < 0)
        return r;

    return purpose == TO_SERVE ? serve(coordinator, error) : issue_admin_token(coordinator, json, error);
}

static int forget_key(Coordinator *coordinator, bool json, Error *error) {
    int r = open_state(coordinator, TO_CHANGE, error);

    if (r < 0)
        return r;

    string_replace(&coordinator->fleet.identity->key_hash, "");
    audit_add(&coordinator->fleet, &(Deed){"(console)", "recover", "at-rest-key"}, now_realtime());
    r = store_commit(coordinator->store, error);
    if (r >= 0)
        puts(json ? "{}" : "The next coordinator to lead makes its key the fleet's.");
    return r;
}

static int check(const CoordinatorConfig *config, bool json) {
    Checklist list = coordinator_check(config);

    return checklist_finish(&list, json);
}

static int run(int argc, char **argv, Error *error) {
    static Coordinator coordinator;
    _cleanup_(arguments_done) Arguments arguments = {0};
    bool json;
    int r;

    r = daemon_arguments_parse(argc, argv, options, "Coordinates a fleet of sandboxes and their kernels.",
                               "refit-coordinator --config coordinator.yaml --init", &arguments, error);
    if (r <= 0)
        return r;

    json = arguments_flag(&arguments, "json");
    if (json_object_size(arguments.options) > 1U + json + arguments_flag(&arguments, "config"))
        return error_set(error, -EINVAL, "give only one of the options that exit");

    r = coordinator_config_read(arguments_value(&arguments, "config"), &coordinator.config, error);
    if (r < 0)
        return r;

    if (arguments_flag(&arguments, "check"))
        return check(&coordinator.config, json);
    if (arguments_flag(&arguments, "restore"))
        return transplant_from_backup(&coordinator.config, arguments_value(&arguments, "restore"), json, error);
    if (arguments_flag(&arguments, "move-database"))
        return transplant_to_postgresql(&coordinator.config, json, error);
    if (arguments_flag(&arguments, "recover-key"))
        return forget_key(&coordinator, json, error);
    if (arguments_flag(&arguments, "init"))
        return start(&coordinator, TO_CREATE, json, error);
    return start(&coordinator, arguments_flag(&arguments, "recover-admin") ? TO_CHANGE : TO_SERVE, json, error);
}

int main(int argc, char **argv) {
    Error error = {0};

    program_start();
    return program_finish(run(argc, argv, &error), &error);
}
