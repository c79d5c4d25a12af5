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
#include "node-agent/agent/gateway/orphan-files.h"

#define AUTHORITY_PATH WALLET_FOLDER "/authority.pem"
#define SEED_PATH WALLET_FOLDER "/tokens.seed"
#define AUTHORITY_DAYS 3650
#define CERTIFICATE_END "-----END CERTIFICATE-----\n"

static void send_queue(void *owner) {
    Brokerage *brokerage = owner;
    Fds start = {{brokerage->handoff_fds[1], brokerage->upstream_ca_fd}, brokerage->upstream_ca ? 2 : 1};

    while (brokerage->queue.count > 0) {
        ToBroker *message = brokerage->queue.items[0];

        if (!child_send(&brokerage->child, message, message->verb == TO_BROKER__VERB__START ? &start : NULL))
            return;
        vector_remove_at(&brokerage->queue, 0);
        message_free(message);
    }
}

/* The queue is bounded by the broker's being replaced once it leaves pings unanswered. */
static void tell(Brokerage *brokerage, ToBroker__Verb verb, const char *sandbox, ToBroker *message) {
    if (brokerage->child.fd < 0)
        return;

    message->verb = verb;
    message->sandbox = (char *)sandbox;
    vector_push(&brokerage->queue, message_clone(message));
    send_queue(brokerage);
}

static void tell_account(Brokerage *brokerage, const Wallet *wallet) {
    TokenKey key = wallet_token_key(wallet, brokerage->seed);
    AccountFile file = wallet_file(wallet);
    ToBroker message = TO_BROKER__INIT;

    message.account = &file;
    message.ledger = wallet->ledger;
    message.token_key = (ProtobufCBinaryData){sizeof(key), (uint8_t *)&key};
    if (!wallet->is_damaged)
        tell(brokerage, TO_BROKER__VERB__ACCOUNT, wallet->sandbox.hex, &message);
}

typedef struct Save {
    Brokerage *brokerage;
    Id sandbox;
    const char *part;
    Buffer bytes;   /* with no data, the file is removed */
    uint64_t asker; /* the start of the broker that waits for it, or 0 */
    int result;
    Error error;
} Save;

/* An older account must not come back after a restart, so one that cannot be replaced is removed. */
static void run_save(void *job) {
    Save *save = job;
    _cleanup_free_ char *path = wallet_path(save->sandbox.hex, save->part);

    if (save->bytes.data)
        save->result = file_write(path, save->bytes.data, save->bytes.size, 0600, &save->error);
    if (!save->bytes.data || (save->result < 0 && save->asker == 0))
        path_remove(path, NULL);
    buffer_done(&save->bytes);
}

static void finish_save(void *job) {
    _cleanup_free_ Save *save = job;
    Brokerage *brokerage = save->brokerage;

    if (save->result < 0 && isempty(brokerage->child.problem.message))
        child_complain(&brokerage->child, "requests under a budget are refused: %s", save->error.message);
    if (save->asker == brokerage->starts)
        tell(brokerage, save->result < 0 ? TO_BROKER__VERB__NOT_SAVED : TO_BROKER__VERB__SAVED, save->sandbox.hex,
             &(ToBroker)TO_BROKER__INIT);
}

static void save(Brokerage *brokerage, const Wallet *wallet, const char *part, const void *message, uint64_t asker) {
    Save job = {brokerage, wallet->sandbox, part, message ? message_pack(message) : (Buffer){0}, asker};

    worker_submit(brokerage->worker, run_save, finish_save, xmemdup(&job, sizeof(job)));
}

static void note_change(Brokerage *brokerage, Wallet *wallet) {
    AccountFile file = wallet_file(wallet);

    wallet->refresh_usec = 0;
    tell_account(brokerage, wallet);
    save(brokerage, wallet, "account", &file, 0);
    brokerage->on_change(brokerage->userdata);
}

static Wallet *find_wallet(Brokerage *brokerage, const char *sandbox) {
    Wallet *wallet = map_get(&brokerage->wallets, sandbox);
    Error error;

    if (wallet)
        return wallet;

    if (wallet_load(sandbox, &wallet, &error) < 0)
        child_complain(
            &brokerage->child,
            "sandbox %s gets no brokering: %s; removing that file and restarting the agent forgets its spend", sandbox,
            error.message);
    map_put(&brokerage->wallets, wallet->sandbox.hex, wallet);
    return wallet;
}

const Wallet *brokerage_wallet(Brokerage *brokerage, const char *sandbox) {
    return find_wallet(brokerage, sandbox);
}

static void on_start(void *owner) {
    Brokerage *brokerage = owner;
    ToBroker message = TO_BROKER__INIT;

    brokerage->starts++;
    MAP_FOREACH(const Wallet, wallet, &brokerage->wallets)
        if (wallet_is_used(wallet))
            tell_account(brokerage, wallet);

    message.authority = brokerage->authority;
    tell(brokerage, TO_BROKER__VERB__START, "", &message);
}

static void on_loss(void *owner) {
    Brokerage *brokerage = owner;

    VECTOR_FOREACH(ToBroker, message, &brokerage->queue)
        message_free(message);
    vector_done(&brokerage->queue);
    message_free(TAKE_PTR(brokerage->report));
    brokerage->on_change(brokerage->userdata);
}

/* The broker may have been taken over, and a report that is out of bounds would silence the whole node. */
static bool on_message(const void *received, void *owner) {
    const FromBroker *message = received;
    const Ledger *ledger = message->ledger;
    Brokerage *brokerage = owner;
    Wallet *wallet = ledger ? map_get(&brokerage->wallets, ledger->sandbox) : NULL;

    if (wallet && !wallet->is_damaged && ledger->n_tasks <= TOKEN_HOLDERS_MAX &&
        strlen(ledger->foreign_owner) <= ID_LENGTH) {
        if (!wallet->ledger || !message_equal(wallet->ledger->spent, ledger->spent) || ledger->foreign_tokens == 1 ||
            ledger->decoy_uses == 1)
            brokerage->on_change(brokerage->userdata);
        message_free(TAKE_VALUE(wallet->ledger, message_clone(ledger)));
        save(brokerage, wallet, "ledger", ledger, brokerage->starts);
    }

    if (message->report && link_broker_report_is_sane(message->report) &&
        !message_equal(brokerage->report, message->report)) {
        message_free(TAKE_VALUE(brokerage->report, message_clone(message->report)));
        brokerage->on_report(brokerage->userdata);
    }
    return message->report;
}

static int create_authority(Error *error) {
    _cleanup_free_ char *certificate = NULL, *key = NULL, *both = NULL;
    int r =
        certificate_generate(&(CertificateRequest){"Refit node CA", .days = AUTHORITY_DAYS}, &certificate, &key, error);

    if (r < 0)
        return r;

    both = xasprintf("%s%s", certificate, key);
    return file_write_text(AUTHORITY_PATH, both, 0600, error);
}

static int establish_authority(Brokerage *brokerage, bool anew, Error *error) {
    _cleanup_(text_wipep) char *both = NULL;
    int r = !anew && path_exists(AUTHORITY_PATH) ? 0 : create_authority(error);
    const char *end;

    if (r >= 0)
        r = file_read_text(AUTHORITY_PATH, 16 * KIB, &both, error);
    if (r < 0)
        return r;

    end = strstr(both, CERTIFICATE_END);
    if (!end || !startswith(both, "-----BEGIN CERTIFICATE"))
        return error_set(error, -EBADMSG, AUTHORITY_PATH " is damaged; remove it, and a new one is made");

    free(TAKE_VALUE(brokerage->certificate, xstrndup(both, (size_t)(end - both) + strlen(CERTIFICATE_END))));
    string_replace(&brokerage->authority, both);
    return 0;
}

static int establish_seed(Brokerage *brokerage, bool anew, Error *error) {
    _cleanup_(text_wipep) char *text = NULL;
    uint8_t random[32];
    int r;

    randombytes_buf(random, sizeof(random));
    r = !anew && path_exists(SEED_PATH)
            ? 0
            : file_write_text(SEED_PATH, digest_of(random, sizeof(random)).hex, 0600, error);
    if (r >= 0)
        r = file_read_text(SEED_PATH, KIB, &text, error);
    if (r < 0)
        return r;
    if (!digest_is_valid(text))
        return error_set(error, -EBADMSG, SEED_PATH " is damaged; remove it, and a new one is made");

    string_replace(&brokerage->seed, text);
    return 0;
}

int brokerage_renew(Brokerage *brokerage, bool authority, bool seed, Error *error) {
    int r = establish_authority(brokerage, authority, error) ?: establish_seed(brokerage, seed, error);
    ToBroker message = TO_BROKER__INIT;

    message.authority = brokerage->authority;
    tell(brokerage, TO_BROKER__VERB__AUTHORITY, "", &message);
    MAP_FOREACH(Wallet, wallet, &brokerage->wallets)
        if (wallet_is_used(wallet)) {
            wallet->refresh_usec = 0;
            tell_account(brokerage, wallet);
        }

    brokerage->on_change(brokerage->userdata);
    return r;
}

int brokerage_forget_credentials(Error *error) {
    return path_remove(AUTHORITY_PATH, error) ?: path_remove(SEED_PATH, error);
}

int brokerage_start(Brokerage *brokerage, const Map *sandboxes, Error *error) {
    static const ChildKind kind = {"broker",   ROOT_START_BROKER, &from_broker__descriptor, on_start, on_loss,
                                   send_queue, on_message};
    const char *upstream_ca = brokerage->upstream_ca;
    int r;

    r = folder_prepare(WALLET_FOLDER, error) ?: establish_authority(brokerage, false, error);
    r = r ?: establish_seed(brokerage, false, error);
    if (r < 0)
        return r;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, brokerage->handoff_fds) < 0 ||
        (upstream_ca && ((brokerage->upstream_ca_fd = memfd_create("upstream-ca", MFD_CLOEXEC)) < 0 ||
                         write_all(brokerage->upstream_ca_fd, upstream_ca, strlen(upstream_ca)) < 0)))
        return error_set(error, -errno, "cannot prepare the broker: %m");

    remove_strays(WALLET_FOLDER, sandboxes);
    MAP_FOREACH(const void, sandbox, sandboxes)
        find_wallet(brokerage, sandboxes->entries[sandbox_index].key);

    brokerage->worker = worker_new(brokerage->child.event, 1);
    brokerage->child.kind = &kind;
    brokerage->child.owner = brokerage;
    return child_start(&brokerage->child, error);
}

void brokerage_set_allowance(Brokerage *brokerage, const char *sandbox, const Allowance *allowance) {
    Wallet *wallet = find_wallet(brokerage, sandbox);

    if (wallet_set_allowance(wallet, allowance))
        note_change(brokerage, wallet);
}

void brokerage_follow(Brokerage *brokerage, const char *sandbox, Vm *holder) {
    Wallet *wallet = find_wallet(brokerage, sandbox);
    usec_t now = now_monotonic();
    TokenKey key;

    if (wallet_set_boot(wallet, vm_state(holder) == VM_DEAD ? "" : vm_id(holder)) || wallet_end_overdue(wallet, now))
        note_change(brokerage, wallet);
    if (isempty(wallet->boot.hex) || !wallet_is_used(wallet) || now < wallet->refresh_usec)
        return;

    key = wallet_token_key(wallet, brokerage->seed);
    vm_give_credentials(holder, wallet_make_credentials(wallet, &key, brokerage->certificate, now));
}

void brokerage_take_request(Brokerage *brokerage, const char *sandbox, Vm *holder, const TaskRequest *request) {
    Wallet *wallet = find_wallet(brokerage, sandbox);

    if (wallet_take_request(wallet, request, now_monotonic()))
        note_change(brokerage, wallet);
    if (request->start)
        brokerage_follow(brokerage, sandbox, holder);
}

void brokerage_end_tasks(Brokerage *brokerage, const char *sandbox, char *const *tasks, size_t count) {
    Wallet *wallet = find_wallet(brokerage, sandbox);
    bool has_changed = false;

    ARRAY_FOREACH(task, tasks, MIN(count, TOKEN_HOLDERS_MAX))
        has_changed |= wallet_end_task(wallet, *task);
    if (has_changed)
        note_change(brokerage, wallet);
}

void brokerage_forget(Brokerage *brokerage, const char *sandbox) {
    Wallet *wallet = find_wallet(brokerage, sandbox);

    tell(brokerage, TO_BROKER__VERB__FORGET, sandbox, &(ToBroker)TO_BROKER__INIT);
    save(brokerage, wallet, "account", NULL, 0);
    save(brokerage, wallet, "ledger", NULL, 0);
    wallet_free(map_remove(&brokerage->wallets, sandbox));
}

void brokerage_take_keys(Brokerage *brokerage, const SealedKeys *keys, usec_t lease_until) {
    const BrokerReport *report = brokerage->report;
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
        tell(brokerage, TO_BROKER__VERB__KEY, "", &message);
    }

    last.ids = ids;
    last.delivery = keys ? keys->delivery : 0;
    last.lease_until_usec = MIN(lease_until, now_monotonic() + LEASE_USEC_MAX);
    tell(brokerage, keys ? TO_BROKER__VERB__KEEP_ONLY : TO_BROKER__VERB__LEASE, "", &last);
}

void brokerage_tick(Brokerage *brokerage) {
    if (child_tick(&brokerage->child))
        tell(brokerage, TO_BROKER__VERB__PING, "", &(ToBroker)TO_BROKER__INIT);
}
