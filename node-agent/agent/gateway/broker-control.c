#include "node-agent/agent/gateway/broker-control.h"

#include <sodium.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/certificate.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/link/link.h"
#include "lib/secret/secret.h"
#include "node-agent/agent/gateway/heritage.h"
#include "node-agent/agent/gateway/orphan-files.h"

#define AUTHORITY_PATH ACCOUNTS_FOLDER "/authority.pem"
#define SEED_PATH ACCOUNTS_FOLDER "/tokens.seed"
#define AUTHORITY_DAYS 3650
#define CERTIFICATE_END "-----END CERTIFICATE-----\n"

static void send_queue(void *owner) {
    BrokerControl *broker = owner;
    Fds start = {.items = {broker->handoff_fds[1], broker->upstream_ca_fd}, .count = broker->upstream_ca ? 2 : 1};

    while (broker->queue.count > 0) {
        ToBroker *message = broker->queue.items[0];

        if (!child_send(&broker->child, message, message->verb == TO_BROKER__VERB__START ? &start : NULL))
            return;
        vector_remove_at(&broker->queue, 0);
        message_free(message);
    }
}

/* The queue cannot grow without bound: a broker that leaves pings unanswered is replaced, which empties it. */
static void send_to_broker(BrokerControl *broker, ToBroker__Verb verb, const char *sandbox, ToBroker *message) {
    if (broker->child.fd < 0)
        return;

    message->verb = verb;
    message->sandbox = (char *)sandbox;
    vector_push(&broker->queue, message_clone(message));
    send_queue(broker);
}

static void send_account(BrokerControl *broker, const StoredAccount *account) {
    TokenKey key = stored_account_token_key(account, broker->seed);
    AccountFile file = stored_account_file(account);
    ToBroker message = TO_BROKER__INIT;

    message.account = &file;
    message.ledger = account->ledger;
    message.hold = account->hold;
    message.relocation = account->relocation;
    message.token_key = (ProtobufCBinaryData){.len = sizeof(key), .data = (uint8_t *)&key};
    if (!account->is_damaged)
        send_to_broker(broker, TO_BROKER__VERB__ACCOUNT, account->sandbox.hex, &message);
}

typedef struct Save {
    BrokerControl *broker;
    Id sandbox;
    const char *part;
    Buffer bytes;           /* with no data, the file is removed */
    uint64_t waiting_start; /* the start of the broker that waits for it, or 0 */
    int result;
    Error error;
} Save;

/* If an account's file cannot be replaced it is removed, so that the older account does not come back after
 * a restart. */
static void run_save(void *job) {
    Save *save = job;
    _cleanup_free_ char *path = stored_account_path(save->sandbox.hex, save->part);

    if (save->bytes.data)
        save->result = file_write(path, save->bytes.data, save->bytes.size, 0600, &save->error);
    if (!save->bytes.data || (save->result < 0 && save->waiting_start == 0))
        path_remove(path, NULL);
    buffer_done(&save->bytes);
}

static void finish_save(void *job) {
    _cleanup_free_ Save *save = job;
    BrokerControl *broker = save->broker;

    if (save->result < 0 && isempty(broker->child.problem.message))
        child_complain(&broker->child, "requests under a budget are refused: %s", save->error.message);
    if (save->waiting_start == broker->starts)
        send_to_broker(broker, save->result < 0 ? TO_BROKER__VERB__NOT_SAVED : TO_BROKER__VERB__SAVED,
                       save->sandbox.hex, &(ToBroker)TO_BROKER__INIT);
}

static void save(BrokerControl *broker, const StoredAccount *account, const char *part, const void *message,
                 uint64_t waiting_start) {
    Save job = {
        .broker = broker,
        .sandbox = account->sandbox,
        .part = part,
        .bytes = message ? message_pack(message) : (Buffer){0},
        .waiting_start = waiting_start,
    };

    worker_submit(broker->worker, run_save, finish_save, xmemdup(&job, sizeof(job)));
}

static void note_change(BrokerControl *broker, StoredAccount *account) {
    AccountFile file = stored_account_file(account);

    account->refresh_usec = 0;
    send_account(broker, account);
    save(broker, account, "account", &file, 0);
    broker->on_change(broker->userdata);
}

static StoredAccount *find_account(BrokerControl *broker, const char *sandbox) {
    StoredAccount *account = map_get(&broker->accounts, sandbox);
    Error error;

    if (account)
        return account;

    if (stored_account_load(sandbox, &account, &error) < 0)
        child_complain(
            &broker->child,
            "sandbox %s gets no brokering: %s; removing that file and restarting the agent forgets its spend", sandbox,
            error.message);

    heritage_review(account->heritage, broker->seed, broker->certificate);
    map_put(&broker->accounts, account->sandbox.hex, account);
    return account;
}

const StoredAccount *broker_control_account(BrokerControl *broker, const char *sandbox) {
    return find_account(broker, sandbox);
}

static void on_start(void *owner) {
    BrokerControl *broker = owner;
    ToBroker message = TO_BROKER__INIT;

    broker->starts++;
    MAP_FOREACH(const StoredAccount, account, &broker->accounts)
        if (stored_account_is_used(account))
            send_account(broker, account);

    message.authority = broker->authority;
    send_to_broker(broker, TO_BROKER__VERB__START, "", &message);
}

static void on_loss(void *owner) {
    BrokerControl *broker = owner;

    VECTOR_FOREACH(ToBroker, message, &broker->queue)
        message_free(message);
    vector_done(&broker->queue);
    message_free(TAKE_PTR(broker->report));
    broker->on_change(broker->userdata);
}

/* The broker may have been taken over, and a report that is out of bounds would silence the whole node. */
static bool on_message(const void *received, void *owner) {
    const FromBroker *message = received;
    const Ledger *ledger = message->ledger;
    BrokerControl *broker = owner;
    StoredAccount *account = ledger ? map_get(&broker->accounts, ledger->sandbox) : NULL;
    StoredAccount *held = map_get(&broker->accounts, message->held_sandbox);

    if (held && held->hold == message->hold && !TAKE_VALUE(held->is_held, true))
        broker->on_change(broker->userdata);

    if (account && !account->is_damaged && ledger->n_tasks <= TOKEN_HOLDERS_MAX &&
        strlen(ledger->foreign_owner) <= ID_LENGTH) {
        if (!account->ledger || !message_equal(account->ledger->spent, ledger->spent) || ledger->foreign_tokens == 1 ||
            ledger->decoy_uses == 1 || ledger->budgets_spent != account->ledger->budgets_spent ||
            !message_equal(account->ledger->claim, ledger->claim) || isempty(ledger->boot) || ledger->relocation != 0)
            broker->on_change(broker->userdata);
        message_free(TAKE_VALUE(account->ledger, message_clone(ledger)));
        save(broker, account, "ledger", ledger, broker->starts);
    }

    if (message->report && link_broker_report_is_sane(message->report) &&
        !message_equal(broker->report, message->report)) {
        message_free(TAKE_VALUE(broker->report, message_clone(message->report)));
        broker->on_report(broker->userdata);
    }
    return message->report;
}

static int create_authority(Error *error) {
    _cleanup_free_ char *certificate = NULL, *key = NULL, *both = NULL;
    int r = certificate_generate(&(CertificateRequest){.title = "Refit node CA", .days = AUTHORITY_DAYS}, &certificate,
                                 &key, error);

    if (r < 0)
        return r;

    both = xasprintf("%s%s", certificate, key);
    return file_write_text(AUTHORITY_PATH, both, 0600, error);
}

static int establish_authority(BrokerControl *broker, bool anew, Error *error) {
    _cleanup_(text_wipep) char *both = NULL;
    const char *end;
    int r;

    if (anew || !path_exists(AUTHORITY_PATH)) {
        r = create_authority(error);
        if (r < 0)
            return r;
    }

    r = file_read_text(AUTHORITY_PATH, 16 * KIB, &both, error);
    if (r < 0)
        return r;

    end = strstr(both, CERTIFICATE_END);
    if (!end || !startswith(both, "-----BEGIN CERTIFICATE"))
        return error_set(error, -EBADMSG, AUTHORITY_PATH " is damaged; remove it, and a new one is made");

    free(TAKE_VALUE(broker->certificate, xstrndup(both, (size_t)(end - both) + strlen(CERTIFICATE_END))));
    string_replace(&broker->authority, both);
    return 0;
}

static int create_seed(Error *error) {
    uint8_t random[32];

    randombytes_buf(random, sizeof(random));
    return file_write_text(SEED_PATH, digest_of(random, sizeof(random)).hex, 0600, error);
}

static int establish_seed(BrokerControl *broker, bool anew, Error *error) {
    _cleanup_(text_wipep) char *text = NULL;
    int r;

    if (anew || !path_exists(SEED_PATH)) {
        r = create_seed(error);
        if (r < 0)
            return r;
    }

    r = file_read_text(SEED_PATH, KIB, &text, error);
    if (r < 0)
        return r;
    if (!digest_is_valid(text))
        return error_set(error, -EBADMSG, SEED_PATH " is damaged; remove it, and a new one is made");

    string_replace(&broker->seed, text);
    return 0;
}

static int establish_credentials(BrokerControl *broker, bool new_authority, bool new_seed, Error *error) {
    int r;

    r = establish_authority(broker, new_authority, error);
    if (r < 0)
        return r;

    return establish_seed(broker, new_seed, error);
}

/* The broker and the guests are told after a failure too, because the CA may have been replaced by then. */
int broker_control_renew(BrokerControl *broker, bool authority, bool seed, Error *error) {
    int r = establish_credentials(broker, authority, seed, error);
    ToBroker message = TO_BROKER__INIT;

    message.authority = broker->authority;
    send_to_broker(broker, TO_BROKER__VERB__AUTHORITY, "", &message);
    MAP_FOREACH(StoredAccount, account, &broker->accounts)
        if (stored_account_is_used(account)) {
            heritage_review(account->heritage, broker->seed, broker->certificate);
            account->refresh_usec = 0;
            send_account(broker, account);
        }

    broker->on_change(broker->userdata);
    return r;
}

int broker_control_forget_credentials(Error *error) {
    int r;

    r = path_remove(AUTHORITY_PATH, error);
    if (r < 0)
        return r;

    return path_remove(SEED_PATH, error);
}

int broker_control_start(BrokerControl *broker, const Map *sandboxes, Error *error) {
    static const ChildKind kind = {
        .name = "broker",
        .verb = ROOT_START_BROKER,
        .descriptor = &from_broker__descriptor,
        .on_start = on_start,
        .on_loss = on_loss,
        .on_room = send_queue,
        .on_message = on_message,
    };
    const char *upstream_ca = broker->upstream_ca;
    int r;

    r = folder_prepare(ACCOUNTS_FOLDER, error);
    if (r < 0)
        return r;

    r = establish_credentials(broker, false, false, error);
    if (r < 0)
        return r;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, broker->handoff_fds) < 0 ||
        (upstream_ca && ((broker->upstream_ca_fd = memfd_create("upstream-ca", MFD_CLOEXEC)) < 0 ||
                         write_all(broker->upstream_ca_fd, upstream_ca, strlen(upstream_ca)) < 0)))
        return error_set(error, -errno, "cannot prepare the broker: %m");

    remove_orphan_files(ACCOUNTS_FOLDER, sandboxes);
    MAP_FOREACH(const void, sandbox, sandboxes)
        find_account(broker, sandboxes->entries[sandbox_index].key);

    broker->worker = worker_new(broker->child.event, 1);
    broker->child.kind = &kind;
    broker->child.owner = broker;
    return child_start(&broker->child, error);
}

void broker_control_set_allowance(BrokerControl *broker, const char *sandbox, const Allowance *allowance,
                                  const Claim *tenant_budget) {
    StoredAccount *account = find_account(broker, sandbox);

    if (stored_account_set_allowance(account, allowance, tenant_budget))
        note_change(broker, account);
}

/* A fork begins with its original's processes, and so with their boot and their tasks. */
static bool follow_boot(BrokerControl *broker, StoredAccount *account, const BrokeredSandbox *sandbox) {
    const StoredAccount *original;
    Id parent;

    if (streq(account->boot.hex, sandbox->boot))
        return false;

    STRING_COPY(parent.hex, sandbox->ancestors);
    STRING_COPY(account->ancestors, sandbox->ancestors);
    original = map_get(&broker->accounts, parent.hex);
    if (original && !isempty(sandbox->boot) && streq(original->boot.hex, sandbox->boot))
        return stored_account_inherit(account, original);
    return stored_account_set_boot(account, sandbox->boot);
}

static bool follow_hold(BrokerControl *broker, StoredAccount *account, bool wants_quiet) {
    if (wants_quiet != (account->hold != 0) && stored_account_is_used(account)) {
        account->hold = wants_quiet ? now_monotonic() : 0;
        account->is_held = false;
        send_account(broker, account);
    }
    return wants_quiet && (account->is_held || !account->allowance || account->is_damaged);
}

bool broker_control_follow(BrokerControl *broker, const BrokeredSandbox *sandbox) {
    StoredAccount *account = find_account(broker, sandbox->id);
    usec_t now = now_monotonic();

    if (follow_boot(broker, account, sandbox) ||
        (sandbox->holder ? stored_account_end_overdue(account, now) : stored_account_stop_clocks(account, now)))
        note_change(broker, account);

    if (sandbox->holder && stored_account_is_used(account) &&
        (now >= account->refresh_usec || !streq(account->holder.hex, vm_id(sandbox->holder)))) {
        _cleanup_free_ char *authorities = heritage_list_authorities(account->heritage, broker->certificate);
        TokenKey key = stored_account_token_key(account, broker->seed);

        STRING_COPY(account->holder.hex, vm_id(sandbox->holder));
        vm_give_credentials(sandbox->holder, stored_account_make_credentials(account, &key, authorities, now));
    }

    if (TAKE_VALUE(account->relocation, sandbox->relocation) != sandbox->relocation && stored_account_is_used(account))
        send_account(broker, account);
    return follow_hold(broker, account, sandbox->wants_quiet);
}

void broker_control_take_request(BrokerControl *broker, const char *sandbox, const TaskRequest *request) {
    StoredAccount *account = find_account(broker, sandbox);

    if (stored_account_take_request(account, request, now_monotonic()))
        note_change(broker, account);
}

void broker_control_detach_task(BrokerControl *broker, const char *sandbox, const char *task) {
    StoredAccount *account = find_account(broker, sandbox);

    if (stored_account_detach_task(account, task))
        note_change(broker, account);
}

void broker_control_end_tasks(BrokerControl *broker, const char *sandbox, char *const *tasks, size_t count) {
    StoredAccount *account = find_account(broker, sandbox);
    bool has_changed = false;

    ARRAY_FOREACH(task, tasks, MIN(count, TOKEN_HOLDERS_MAX))
        has_changed |= stored_account_end_task(account, *task);
    if (has_changed)
        note_change(broker, account);
}

void broker_control_forget(BrokerControl *broker, const char *sandbox) {
    StoredAccount *account = find_account(broker, sandbox);

    send_to_broker(broker, TO_BROKER__VERB__FORGET, sandbox, &(ToBroker)TO_BROKER__INIT);
    save(broker, account, "account", NULL, 0);
    save(broker, account, "ledger", NULL, 0);
    stored_account_free(map_remove(&broker->accounts, sandbox));
}

void broker_control_take_keys(BrokerControl *broker, const SealedKeys *keys, usec_t lease_until) {
    const BrokerReport *report = broker->report;
    ToBroker last = TO_BROKER__INIT;
    char *ids[SECRETS_MAX];

    if (!report || (keys && (keys->n_keys > SECRETS_MAX || keys->public_key.len != BROKER_KEY_BYTES ||
                             memcmp(keys->public_key.data, report->public_key.data, BROKER_KEY_BYTES) != 0)))
        return;

    for (size_t i = 0; keys && i < keys->n_keys; i++) {
        ToBroker message = TO_BROKER__INIT;

        message.key = keys->keys[i];
        if (protobuf_c_message_get_packed_size(&message.base) > 2 * (TERMS_SIZE_MAX + SECRET_VALUE_MAX))
            continue;

        ids[last.n_ids++] = message.key->id;
        send_to_broker(broker, TO_BROKER__VERB__KEY, "", &message);
    }

    last.ids = ids;
    last.delivery = keys ? keys->delivery : 0;
    last.lease_until_usec = MIN(lease_until, now_monotonic() + LEASE_USEC_MAX);
    send_to_broker(broker, keys ? TO_BROKER__VERB__KEEP_ONLY : TO_BROKER__VERB__LEASE, "", &last);
}

void broker_control_tick(BrokerControl *broker) {
    if (child_tick(&broker->child))
        send_to_broker(broker, TO_BROKER__VERB__PING, "", &(ToBroker)TO_BROKER__INIT);
}
