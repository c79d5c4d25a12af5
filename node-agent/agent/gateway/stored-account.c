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

char *stored_account_path(const char *sandbox, const char *part) {
    return xasprintf(ACCOUNTS_FOLDER "/%s.%s", sandbox, part);
}

/* Leaves `*ret` alone if there is no such file. */
static int read_part(const char *sandbox, const char *part, const ProtobufCMessageDescriptor *descriptor, void *ret,
                     Error *error) {
    _cleanup_free_ char *path = stored_account_path(sandbox, part);
    _cleanup_buffer_ Buffer bytes = {0};
    int r = file_read(path, FILE_SIZE_MAX, &bytes, error);

    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return r;

    *(void **)ret = message_unpack(descriptor, bytes.data, bytes.size);
    if (!*(void **)ret)
        return error_set(error, -EBADMSG, "%s is damaged", path);
    return 0;
}

static int read_ledger(StoredAccount *account, Error *error) {
    const char *sandbox = account->sandbox.hex;
    int r;

    r = read_part(sandbox, "ledger", &ledger__descriptor, &account->ledger, error);
    if (r < 0)
        return r;

    if (account->ledger && (!account->ledger->ceiling || !streq(account->ledger->sandbox, sandbox)))
        return error_set(error, -EBADMSG, ACCOUNTS_FOLDER "/%s.ledger is not whole", sandbox);
    return 0;
}

/* A damaged account file is ignored, because the coordinator sends the allowance again. A damaged ledger is an error,
 * because ignoring it would forget what was spent. */
int stored_account_load(const char *sandbox, StoredAccount **ret, Error *error) {
    _cleanup_message_ AccountFile *file = NULL;
    StoredAccount *account = *ret = new0(StoredAccount);
    int r;

    STRING_COPY(account->sandbox.hex, sandbox);
    read_part(sandbox, "account", &account_file__descriptor, &file, NULL);
    if (file && allowance_is_sane(file->allowance) && file->n_tasks <= TOKEN_HOLDERS_MAX) {
        stored_account_set_allowance(account, file->allowance, file->tenant_budget);
        STRING_COPY(account->boot.hex, file->boot);
        STRING_COPY(account->ancestors, file->ancestors);
        account->heritage = TAKE_PTR(file->heritage);
        ARRAY_FOREACH(task, file->tasks, file->n_tasks) {
            (*task)->asked_usec = now_monotonic();
            vector_push(&account->tasks, message_clone(*task));
        }
    }

    r = read_ledger(account, error);
    account->is_damaged = r < 0;
    return r;
}

static void drop_tasks(StoredAccount *account) {
    VECTOR_FOREACH(TaskEntry, task, &account->tasks)
        message_free(task);
    vector_done(&account->tasks);
}

void stored_account_free(StoredAccount *account) {
    drop_tasks(account);
    strings_done(&account->origins);
    message_free(account->allowance);
    message_free(account->tenant_budget);
    message_free(account->ledger);
    message_free(account->heritage);
    free(account);
}

bool stored_account_is_used(const StoredAccount *account) {
    return account->allowance || account->ledger || account->tasks.count > 0;
}

bool stored_account_is_closed(const StoredAccount *account) {
    return !stored_account_is_used(account) || account->is_damaged ||
           (account->ledger && isempty(account->ledger->boot));
}

AccountFile stored_account_file(const StoredAccount *account) {
    AccountFile file = ACCOUNT_FILE__INIT;

    file.allowance = account->allowance;
    file.tenant_budget = account->tenant_budget;
    file.heritage = account->heritage;
    file.boot = (char *)account->boot.hex;
    file.ancestors = (char *)account->ancestors;
    file.tasks = (TaskEntry **)account->tasks.items;
    file.n_tasks = account->tasks.count;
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

bool stored_account_set_allowance(StoredAccount *account, const Allowance *allowance, const Claim *tenant_budget) {
    if (message_equal(account->allowance, allowance) && message_equal(account->tenant_budget, tenant_budget))
        return false;

    message_free(TAKE_VALUE(account->tenant_budget, message_clone(tenant_budget)));

    message_free(TAKE_VALUE(account->allowance, message_clone(allowance)));
    strings_done(&account->origins);
    for (size_t i = 0; allowance && i < allowance->n_grants; i++)
        ARRAY_FOREACH(host, allowance->grants[i]->hosts, allowance->grants[i]->n_hosts)
            strings_add(&account->origins, *host);
    return true;
}

static TaskEntry *find_task(const StoredAccount *account, const char *id) {
    VECTOR_FOREACH(TaskEntry, task, &account->tasks)
        if (streq(task->id, id))
            return task;
    return NULL;
}

/* Drops an ended task if the list is full. That fails only if a guest does not report the ends of its tasks, and then
 * only that guest goes without tokens. */
static bool make_room(StoredAccount *account) {
    for (size_t i = 0; account->tasks.count == TOKEN_HOLDERS_MAX && i < account->tasks.count; i++) {
        TaskEntry *task = account->tasks.items[i];

        if (task->has_ended) {
            vector_remove_at(&account->tasks, i);
            message_free(task);
        }
    }
    return account->tasks.count < TOKEN_HOLDERS_MAX;
}

static bool add_task(StoredAccount *account, const char *id, bool is_detached, usec_t timeout, usec_t now) {
    TaskEntry task = TASK_ENTRY__INIT;

    if (!account->allowance || !make_room(account))
        return false;

    task.id = (char *)id;
    task.is_detached = is_detached;
    task.deadline_usec = timeout > 0 ? now + MIN(timeout, 3650 * USEC_PER_DAY) + TIMEOUT_GRACE_USEC : 0;
    task.asked_usec = now;
    vector_push(&account->tasks, message_clone(&task));
    return true;
}

bool stored_account_set_boot(StoredAccount *account, const char *boot) {
    bool was_used = stored_account_is_used(account);

    if (streq(account->boot.hex, boot))
        return false;

    STRING_COPY(account->boot.hex, boot);
    message_free(TAKE_PTR(account->heritage));
    drop_tasks(account);
    if (!isempty(boot))
        add_task(account, WORKLOAD_COMMAND, true, 0, 0);
    return was_used;
}

/* No client is attached to any of them here. */
bool stored_account_inherit(StoredAccount *account, const StoredAccount *original) {
    account->boot = original->boot;
    message_free(TAKE_VALUE(account->heritage, message_clone(original->heritage)));
    if (account->heritage)
        account->heritage->token_key.len = 0;

    drop_tasks(account);
    VECTOR_FOREACH(const TaskEntry, task, &original->tasks)
        if (!task->has_ended)
            add_task(account, task->id, true, 0, 0);
    return stored_account_is_used(account);
}

bool stored_account_detach_task(StoredAccount *account, const char *task) {
    TaskEntry *entry = find_task(account, task);

    return entry && !TAKE_VALUE(entry->is_detached, true);
}

bool stored_account_take_request(StoredAccount *account, const TaskRequest *request, usec_t now) {
    TaskEntry *task = find_task(account, request->id);
    const TaskSpec *spec = request->start;

    if (task) {
        task->asked_usec = now;
        return request->release && !task->is_detached && stored_account_end_task(account, task->id);
    }

    return spec && !request->release && task_runs_command(spec) && id_is_valid(request->id) &&
           add_task(account, request->id, spec->kind != TASK_SPEC__KIND__COMMAND, spec->timeout_usec, now);
}

bool stored_account_end_task(StoredAccount *account, const char *task) {
    TaskEntry *entry = find_task(account, task);

    return entry && !TAKE_VALUE(entry->has_ended, true);
}

bool stored_account_stop_clocks(StoredAccount *account, usec_t now) {
    bool has_changed = false;

    VECTOR_FOREACH(TaskEntry, task, &account->tasks) {
        has_changed |= TAKE_VALUE(task->deadline_usec, 0) > 0;
        task->asked_usec = now;
    }
    return has_changed;
}

bool stored_account_end_overdue(StoredAccount *account, usec_t now) {
    bool has_changed = false;

    VECTOR_FOREACH(TaskEntry, task, &account->tasks)
        if ((task->deadline_usec > 0 && now >= task->deadline_usec) ||
            (!task->is_detached && now >= task->asked_usec + TASK_ABANDONED_USEC))
            has_changed |= !TAKE_VALUE(task->has_ended, true);
    return has_changed;
}

TokenKey stored_account_token_key(const StoredAccount *account, const char *seed) {
    _cleanup_(text_wipep) char *text =
        xasprintf("refit token key v1 %s %s %s", account->sandbox.hex, account->boot.hex, seed);
    TokenKey key;

    if (account->heritage && account->heritage->token_key.len == sizeof(key))
        memcpy(&key, account->heritage->token_key.data, sizeof(key));
    else
        crypto_generichash((uint8_t *)&key, sizeof(key), (const uint8_t *)text, strlen(text), NULL, 0);
    return key;
}

Credentials *stored_account_make_credentials(StoredAccount *account, const TokenKey *key, const char *authority,
                                             usec_t now) {
    _cleanup_strings_ Vector tasks = {0}, settings = {0}, lists = {0};
    size_t count = account->allowance ? account->allowance->n_grants : 0;
    Credentials credentials = CREDENTIALS__INIT;

    account->refresh_usec = UINT64_MAX;
    VECTOR_FOREACH(const TaskEntry, task, &account->tasks) {
        TaskTokens tokens = TASK_TOKENS__INIT;

        if (task->has_ended)
            continue;

        tokens.task = task->id;
        vector_push(&lists, tokens.settings = xcalloc(count + 1, sizeof(char *)));
        while (tokens.n_settings < count) {
            const Grant *grant = account->allowance->grants[tokens.n_settings];
            _cleanup_free_ char *token = task_token_make(key, account->sandbox.hex, task->id, grant->secret,
                                                         grant->lasts ? TASK_TOKEN_LASTS : now + grant->token_usec);

            vector_push(&settings, tokens.settings[tokens.n_settings++] = xasprintf("%s=%s", grant->variable, token));
            account->refresh_usec = MIN(account->refresh_usec, now + grant->token_usec / REFRESHES_PER_LIFETIME);
        }
        vector_push(&tasks, xmemdup(&tokens, sizeof(tokens)));
    }

    credentials.authority = (char *)authority;
    credentials.tasks = (TaskTokens **)tasks.items;
    credentials.n_tasks = tasks.count;
    return message_clone(&credentials);
}
