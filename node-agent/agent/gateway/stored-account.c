#include "node-agent/agent/gateway/stored-account.h"

#include <sodium.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/machine/workload.h"
#include "lib/policy/rule.h"
#include "lib/secret/secret.h"
#include "proto/guest-channel.h"
#include "proto/message.h"

#define FILE_SIZE_MAX (128 * KIB)
#define REFRESHES_PER_LIFETIME 3

/* A task starts a moment after the agent has passed it on. */
#define TIMEOUT_GRACE_USEC (2 * USEC_PER_SEC)

char *wallet_path(const char *sandbox, const char *part) {
    return xasprintf(WALLET_FOLDER "/%s.%s", sandbox, part);
}

/* NULL if there is no such file. */
static int read_part(const char *sandbox, const char *part, const ProtobufCMessageDescriptor *descriptor, void *ret,
                     Error *error) {
    _cleanup_free_ char *path = wallet_path(sandbox, part);
    _cleanup_buffer_ Buffer bytes = {0};
    int r = file_read(path, FILE_SIZE_MAX, &bytes, error);

    if (r < 0)
        return r == -ENOENT ? 0 : r;

    *(void **)ret = message_unpack(descriptor, bytes.data, bytes.size);
    return *(void **)ret ? 0 : error_set(error, -EBADMSG, "%s is damaged", path);
}

/* An account that is lost comes again from the coordinator. A ledger that is lost would be a refund. */
int wallet_load(const char *sandbox, Wallet **ret, Error *error) {
    _cleanup_message_ AccountFile *file = NULL;
    Wallet *wallet = *ret = new0(Wallet);
    int r;

    STRING_COPY(wallet->sandbox.hex, sandbox);
    read_part(sandbox, "account", &account_file__descriptor, &file, NULL);
    if (file && allowance_is_sane(file->allowance) && file->n_tasks <= TOKEN_HOLDERS_MAX) {
        wallet_set_allowance(wallet, file->allowance);
        STRING_COPY(wallet->boot.hex, file->boot);
        ARRAY_FOREACH(task, file->tasks, file->n_tasks) {
            (*task)->asked_usec = now_monotonic();
            vector_push(&wallet->tasks, message_clone(*task));
        }
    }

    r = read_part(sandbox, "ledger", &ledger__descriptor, &wallet->ledger, error);
    if (r >= 0 && wallet->ledger && (!wallet->ledger->ceiling || !streq(wallet->ledger->sandbox, sandbox)))
        r = error_set(error, -EBADMSG, WALLET_FOLDER "/%s.ledger is not whole", sandbox);
    wallet->is_damaged = r < 0;
    return r;
}

static void drop_tasks(Wallet *wallet) {
    VECTOR_FOREACH(TaskEntry, task, &wallet->tasks)
        message_free(task);
    vector_done(&wallet->tasks);
}

void wallet_free(Wallet *wallet) {
    drop_tasks(wallet);
    strings_done(&wallet->origins);
    message_free(wallet->allowance);
    message_free(wallet->ledger);
    free(wallet);
}

bool wallet_is_used(const Wallet *wallet) {
    return wallet->allowance || wallet->ledger || wallet->tasks.count > 0;
}

AccountFile wallet_file(const Wallet *wallet) {
    AccountFile file = ACCOUNT_FILE__INIT;

    file.allowance = wallet->allowance;
    file.boot = (char *)wallet->boot.hex;
    file.tasks = (TaskEntry **)wallet->tasks.items;
    file.n_tasks = wallet->tasks.count;
    return file;
}

bool allowance_is_sane(const Allowance *allowance) {
    bool is_sane = !allowance || allowance->n_grants <= SANDBOX_SECRETS_MAX;

    for (size_t i = 0; is_sane && allowance && i < allowance->n_grants; i++) {
        const Grant *grant = allowance->grants[i];

        is_sane = name_is_valid(grant->secret) && variable_is_valid(grant->variable) &&
                  grant->n_hosts <= SECRET_HOSTS_MAX && grant->token_usec >= TOKEN_USEC_MIN &&
                  grant->token_usec <= TOKEN_USEC_MAX;
        ARRAY_FOREACH(host, grant->hosts, grant->n_hosts)
            is_sane &= strlen(*host) < HOST_NAME_SIZE + strlen(":65535");
    }
    return is_sane;
}

bool wallet_set_allowance(Wallet *wallet, const Allowance *allowance) {
    if (message_equal(wallet->allowance, allowance))
        return false;

    message_free(TAKE_VALUE(wallet->allowance, message_clone(allowance)));
    strings_done(&wallet->origins);
    for (size_t i = 0; allowance && i < allowance->n_grants; i++)
        ARRAY_FOREACH(host, allowance->grants[i]->hosts, allowance->grants[i]->n_hosts)
            strings_add(&wallet->origins, *host);
    return true;
}

static TaskEntry *find_task(const Wallet *wallet, const char *id) {
    VECTOR_FOREACH(TaskEntry, task, &wallet->tasks)
        if (streq(task->id, id))
            return task;
    return NULL;
}

/* There is none to make only for a guest that hides the ends of its tasks, and the loss is its own. */
static bool make_room(Wallet *wallet) {
    for (size_t i = 0; wallet->tasks.count == TOKEN_HOLDERS_MAX && i < wallet->tasks.count; i++) {
        TaskEntry *task = wallet->tasks.items[i];

        if (task->has_ended) {
            vector_remove_at(&wallet->tasks, i);
            message_free(task);
        }
    }
    return wallet->tasks.count < TOKEN_HOLDERS_MAX;
}

static bool add_task(Wallet *wallet, const char *id, bool is_detached, usec_t timeout, usec_t now) {
    TaskEntry task = TASK_ENTRY__INIT;

    if (!wallet->allowance || !make_room(wallet))
        return false;

    task.id = (char *)id;
    task.is_detached = is_detached;
    task.deadline_usec = timeout > 0 ? now + MIN(timeout, 3650 * USEC_PER_DAY) + TIMEOUT_GRACE_USEC : 0;
    task.asked_usec = now;
    vector_push(&wallet->tasks, message_clone(&task));
    return true;
}

bool wallet_set_boot(Wallet *wallet, const char *boot) {
    bool was_used = wallet_is_used(wallet);

    if (streq(wallet->boot.hex, boot))
        return false;

    STRING_COPY(wallet->boot.hex, boot);
    drop_tasks(wallet);
    if (!isempty(boot))
        add_task(wallet, WORKLOAD_COMMAND, true, 0, 0);
    return was_used;
}

bool wallet_take_request(Wallet *wallet, const TaskRequest *request, usec_t now) {
    TaskEntry *task = find_task(wallet, request->id);
    const TaskSpec *spec = request->start;

    if (task) {
        task->asked_usec = now;
        return request->release && !task->is_detached && wallet_end_task(wallet, task->id);
    }

    return spec && !request->release && spec->kind <= TASK_SPEC__KIND__DETACH && id_is_valid(request->id) &&
           add_task(wallet, request->id, spec->kind == TASK_SPEC__KIND__DETACH, spec->timeout_usec, now);
}

bool wallet_end_task(Wallet *wallet, const char *task) {
    TaskEntry *entry = find_task(wallet, task);

    return entry && !TAKE_VALUE(entry->has_ended, true);
}

bool wallet_end_overdue(Wallet *wallet, usec_t now) {
    bool has_changed = false;

    VECTOR_FOREACH(TaskEntry, task, &wallet->tasks)
        if (now >= (task->deadline_usec ?: UINT64_MAX) ||
            (!task->is_detached && now >= task->asked_usec + TASK_ABANDONED_USEC))
            has_changed |= !TAKE_VALUE(task->has_ended, true);
    return has_changed;
}

TokenKey wallet_token_key(const Wallet *wallet, const char *seed) {
    _cleanup_(text_wipep) char *text =
        xasprintf("refit token key v1 %s %s %s", wallet->sandbox.hex, wallet->boot.hex, seed);
    TokenKey key;

    crypto_generichash((uint8_t *)&key, sizeof(key), (const uint8_t *)text, strlen(text), NULL, 0);
    return key;
}

Credentials *wallet_make_credentials(Wallet *wallet, const TokenKey *key, const char *authority, usec_t now) {
    _cleanup_strings_ Vector tasks = {0}, settings = {0}, lists = {0};
    size_t count = wallet->allowance ? wallet->allowance->n_grants : 0;
    Credentials credentials = CREDENTIALS__INIT;

    wallet->refresh_usec = UINT64_MAX;
    VECTOR_FOREACH(const TaskEntry, task, &wallet->tasks) {
        TaskTokens tokens = TASK_TOKENS__INIT;

        if (task->has_ended)
            continue;

        tokens.task = task->id;
        vector_push(&lists, tokens.settings = xcalloc(count + 1, sizeof(char *)));
        while (tokens.n_settings < count) {
            const Grant *grant = wallet->allowance->grants[tokens.n_settings];
            _cleanup_free_ char *token =
                task_token_make(key, wallet->sandbox.hex, task->id, grant->secret, now + grant->token_usec);

            vector_push(&settings, tokens.settings[tokens.n_settings++] = xasprintf("%s=%s", grant->variable, token));
            wallet->refresh_usec = MIN(wallet->refresh_usec, now + grant->token_usec / REFRESHES_PER_LIFETIME);
        }
        vector_push(&tasks, xmemdup(&tokens, sizeof(tokens)));
    }

    credentials.authority = (char *)authority;
    credentials.tasks = (TaskTokens **)tasks.items;
    credentials.n_tasks = tasks.count;
    return message_clone(&credentials);
}
