/* In place of what a VMM would need around it, which one machine cannot hold ten thousand times: files, downloads,
 * threads and a gateway. The broker does open each key that is sealed for it. */
#include "tests/bench/simulator/host.h"

#include <stdarg.h>

#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/secret/seal.h"
#include "lib/secret/secret.h"
#include "node-agent/agent/reconciler.h"
#include "tests/bench/simulator/simulator.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chose these names. */
Worker *__real_worker_new(sd_event *event, size_t threads), *__wrap_worker_new(sd_event *event, size_t threads);
void __real_worker_submit(Worker *worker, Callback run, Callback done, void *job);
void __wrap_worker_submit(Worker *worker, Callback run, Callback done, void *job);

typedef struct Job {
    Callback done;
    void *userdata;
} Job;

static struct {
    Watch turn;
    Job *jobs;
    size_t count;
} instant;

static void finish_jobs(void *userdata) {
    _cleanup_free_ Job *jobs = TAKE_PTR(instant.jobs);
    size_t count = TAKE_VALUE(instant.count, 0);

    ARRAY_FOREACH(job, jobs, count)
        job->done(job->userdata);
}

Worker *instant_worker(sd_event *event) {
    if (!instant.turn.source)
        watch_deferred(&instant.turn, event, finish_jobs, NULL);
    return (Worker *)&instant;
}

Worker *__wrap_worker_new(sd_event *event, size_t threads) {
    static Worker *shared;

    if (!shared)
        shared = __real_worker_new(event, 1);
    return shared;
}

void __wrap_worker_submit(Worker *worker, Callback run, Callback done, void *job) {
    if (worker != (Worker *)&instant) {
        __real_worker_submit(worker, run, done, job);
        return;
    }

    run(job);
    *ARRAY_APPEND(instant.jobs, instant.count) = (Job){.done = done, .userdata = job};
    watch_trigger(&instant.turn);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void log_line(int level, const char *format, ...) {
    va_list arguments;

    if (level > LOG_WARNING)
        return;

    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

int file_ensure(const char *path, const void *data, size_t size, mode_t mode, Error *error) {
    return 0;
}

int file_write_text(const char *path, const char *text, mode_t mode, Error *error) {
    return 0;
}

int journal_write(const Journal *journal, Error *error) {
    return 0;
}

bool path_exists(const char *path) {
    return true;
}

uint64_t filesystem_room(const char *path) {
    return GIB;
}

CacheItem *cache_want(Cache *cache, CacheKind kind, const char *digest) {
    CacheItem *item = map_get(&cache->items[kind], digest);

    if (!item) {
        item = xmemdup(&(CacheItem){.state = CACHE_READY, .path = "", .can_restore = true}, sizeof(CacheItem));
        STRING_COPY(item->digest.hex, digest);
        map_put(&cache->items[kind], item->digest.hex, item);
    }
    return item;
}

void cache_sweep(Cache *cache) {
}

int filter_control_start(FilterControl *filter, const Map *sandboxes, Error *error) {
    return 0;
}

void filter_control_set_policy(FilterControl *filter, const char *sandbox, const char *text) {
}
void filter_control_follow(FilterControl *filter, const char *sandbox, const char *vm, const Vector *brokered) {
}
void filter_control_forget(FilterControl *filter, const char *sandbox) {
}
void filter_control_tick(FilterControl *filter, bool traffic_is_wanted) {
}

/* Its report comes first, so that the BrokerControl's pointer to that finds the rest. */
typedef struct Broker {
    BrokerReport report;
    HeldKey key, *keys[1];
    char secret[NAME_LENGTH_MAX + 1];
    Id id;
    Unsealer unsealer;
} Broker;

int broker_control_start(BrokerControl *broker, const Map *sandboxes, Error *error) {
    Broker *simulated = xmemdup(&(Broker){.report = BROKER_REPORT__INIT, .key = HELD_KEY__INIT}, sizeof(Broker));

    unsealer_init(&simulated->unsealer);
    simulated->key.secret = simulated->secret;
    simulated->key.id = simulated->id.hex;
    simulated->keys[0] = &simulated->key;
    simulated->report.keys = simulated->keys;
    simulated->report.public_key = (ProtobufCBinaryData){BROKER_KEY_BYTES, simulated->unsealer.last.broker};
    broker->report = &simulated->report;
    return 0;
}

void broker_control_take_keys(BrokerControl *broker, const SealedKeys *keys, usec_t lease_until) {
    Broker *simulated = (Broker *)broker->report;

    if (!keys)
        return;

    for (size_t i = 0; i < keys->n_keys; i++) {
        const SealedKey *key = keys->keys[i];
        _cleanup_free_ uint8_t *value = xcalloc(1, key->value.len);

        if (i > 0 || unseal(&simulated->unsealer, key->value.data, key->value.len, value) < 0)
            give_up("a simulated broker takes one key, which must be sealed for it");
        STRING_COPY(simulated->secret, key->secret);
        STRING_COPY(simulated->id.hex, key->id);
    }

    simulated->report.n_keys = keys->n_keys;
    simulated->report.delivery = keys->delivery;
    broker->on_report(broker->userdata);
}

/* Of those that have spent anything, by id. */
static Map accounts;

typedef struct Account {
    StoredAccount stored;
    Ledger ledger;
    Spend spent;
} Account;

const StoredAccount *broker_control_account(BrokerControl *broker, const char *sandbox) {
    static const StoredAccount unused;
    const Account *account = map_get(&accounts, sandbox);

    return account ? &account->stored : &unused;
}

void simulate_spending(const char *sandbox) {
    Account *account = map_get(&accounts, sandbox);

    if (!account) {
        account = xmemdup(&(Account){.ledger = LEDGER__INIT, .spent = SPEND__INIT}, sizeof(Account));
        STRING_COPY(account->stored.sandbox.hex, sandbox);
        account->stored.ledger = &account->ledger;
        account->ledger.spent = &account->spent;
        map_put(&accounts, account->stored.sandbox.hex, account);
    }

    account->spent.requests++;
    account->spent.bytes += 20 * KIB;
    account->spent.money += 30000;
}

void simulate_denial(const FilterControl *filter, const char *sandbox) {
    TrafficLine line = TRAFFIC_LINE__INIT;
    Traffic traffic = TRAFFIC__INIT;

    line.host = "telemetry.example.org";
    line.rule = "default";
    line.port = 443;
    line.outcome = OUTCOME_DENIED;
    line.count = 1;

    traffic.sandbox = (char *)sandbox;
    traffic.lines = &(TrafficLine *){&line};
    traffic.n_lines = 1;
    traffic.span_usec = USEC_PER_SEC;
    filter->on_traffic(&traffic, filter->userdata);
}

void broker_control_set_allowance(BrokerControl *broker, const char *sandbox, const Allowance *allowance,
                                  const Claim *tenant_budget) {
}
bool broker_control_follow(BrokerControl *broker, const BrokeredSandbox *sandbox) {
    return true;
}
void broker_control_take_request(BrokerControl *broker, const char *sandbox, const TaskRequest *request) {
}
void broker_control_forget(BrokerControl *broker, const char *sandbox) {
    free(map_remove(&accounts, sandbox));
}
void broker_control_tick(BrokerControl *broker) {
}
