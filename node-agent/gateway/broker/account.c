#include "node-agent/gateway/broker/account.h"

#include "lib/base/text.h"
#include "proto/message.h"

static size_t gathered_in_all;

static void wake(Account *account) {
    VECTOR_FOREACH(Actor, waiter, &account->waiters)
        poller_ask_turn(waiter, 0);
    vector_done(&account->waiters);
}

void account_update(Account *account, const ToBroker *message) {
    const AccountFile *file = message->account;
    Map old = TAKE_STRUCT(account->spenders);

    message_free(account->allowance);
    account->allowance = message_clone(file->allowance);
    account->purse.limit = cost_from_message(file->allowance ? file->allowance->budget : NULL);
    memcpy(&account->token_key, message->token_key.data, sizeof(TokenKey));

    ARRAY_FOREACH(item, file->tasks, file->n_tasks) {
        const TaskEntry *task = *item;
        Spender *spender;

        if (task->has_ended)
            continue;

        spender = (streq(account->boot.hex, file->boot) ? map_remove(&old, task->id) : NULL) ?: new0(Spender);
        STRING_COPY(spender->task.hex, task->id);
        spender->deadline_usec = task->deadline_usec ?: UINT64_MAX;
        spender->purse.limit = cost_from_message(file->allowance ? file->allowance->task_budget : NULL);
        map_put(&account->spenders, spender->task.hex, spender);
    }

    MAP_FOREACH(Spender, ended, &old)
        free(ended);
    map_done(&old);
    STRING_COPY(account->boot.hex, file->boot);
    wake(account);
}

static void resume(Purse *purse, const Spend *ceiling) {
    Cost limit = purse->limit, cost = cost_from_message(ceiling);

    *purse = purse_resume(&cost);
    purse->limit = limit;
}

Account *account_new(const ToBroker *message) {
    const Ledger *ledger = message->ledger;
    Account *account = new0(Account);
    Cost spent;

    STRING_COPY(account->id.hex, message->sandbox);
    account_update(account, message);
    if (!ledger)
        return account;

    resume(&account->purse, ledger->ceiling);
    ARRAY_FOREACH(task, ledger->tasks, ledger->n_tasks) {
        Spender *spender = map_get(&account->spenders, (*task)->task);

        if (spender && streq(ledger->boot, account->boot.hex))
            resume(&spender->purse, (*task)->ceiling);
    }

    account->foreign_tokens = ledger->foreign_tokens;
    account->decoy_uses = ledger->decoy_uses;
    STRING_COPY(account->foreign_owner.hex, ledger->foreign_owner);

    /* After a crash, what was only set aside counts as spent. */
    spent = cost_from_message(ledger->spent);
    account->is_dirty = !cost_equal(&spent, &account->purse.spent);
    account->has_estimates =
        (ledger->spent && ledger->spent->is_estimate) || spent.of[COST_MONEY] != account->purse.spent.of[COST_MONEY];
    return account;
}

void account_free(Account *account) {
    MAP_FOREACH(Spender, spender, &account->spenders)
        free(spender);
    map_done(&account->spenders);
    vector_done(&account->waiters);
    transfers_done(&account->transfers);
    message_free(account->allowance);
    poller_free_later(account);
}

const Grant *account_next_grant(const Account *account, const char *origin, size_t *index) {
    while (account->allowance && *index < account->allowance->n_grants) {
        const Grant *grant = account->allowance->grants[(*index)++];

        ARRAY_FOREACH(host, grant->hosts, grant->n_hosts)
            if (streq(*host, origin))
                return grant;
    }
    return NULL;
}

Spender *account_find_spender(const Account *account, const char *task) {
    Spender *spender = map_get(&account->spenders, task);

    return spender && poller_now() < spender->deadline_usec ? spender : NULL;
}

bool account_limits_money(const Account *account) {
    return account->purse.limit.of[COST_MONEY] != COST_MAX ||
           cost_from_message(account->allowance->task_budget).of[COST_MONEY] != COST_MAX;
}

static void save(Account *account) {
    TaskSpend tasks[TOKEN_HOLDERS_MAX], *list[TOKEN_HOLDERS_MAX];
    Spend ceilings[TOKEN_HOLDERS_MAX], spent = cost_to_message(&account->purse.spent), ceiling;
    FromBroker message = FROM_BROKER__INIT;
    Ledger ledger = LEDGER__INIT;
    Cost cost;

    account->is_dirty = true;
    if (account->is_saving)
        return;

    MAP_FOREACH(Spender, spender, &account->spenders) {
        size_t i = ledger.n_tasks++;

        assert(i < TOKEN_HOLDERS_MAX);
        cost = purse_start_saving(&spender->purse);
        ceilings[i] = cost_to_message(&cost);
        task_spend__init(list[i] = &tasks[i]);
        tasks[i].task = spender->task.hex;
        tasks[i].ceiling = &ceilings[i];
    }

    cost = purse_start_saving(&account->purse);
    ceiling = cost_to_message(&cost);
    spent.is_estimate = account->has_estimates;
    ledger.sandbox = account->id.hex;
    ledger.spent = &spent;
    ledger.ceiling = &ceiling;
    ledger.boot = account->boot.hex;
    ledger.tasks = list;
    ledger.decoy_uses = account->decoy_uses;
    ledger.foreign_tokens = account->foreign_tokens;
    ledger.foreign_owner = account->foreign_owner.hex;
    message.ledger = &ledger;

    account->is_saving = gateway_send(GATEWAY_CONTROL_FD, &message, NULL) >= 0;
    account->is_dirty = !account->is_saving;
}

int account_check_gathering(const Account *account, size_t size, Error *error) {
    if (account->gathered_bytes + size > GATHERED_PER_SANDBOX_MAX)
        return error_set(error, -EBUSY, "the requests being metered for this sandbox are at the limit of %s",
                         FORMAT_SIZE(GATHERED_PER_SANDBOX_MAX));
    if (gathered_in_all + size > GATHERED_IN_ALL_MAX)
        return error_set(error, -EBUSY, "the requests being metered on this node are at the limit of %s",
                         FORMAT_SIZE(GATHERED_IN_ALL_MAX));
    return 0;
}

void account_note_gathered(Account *account, ssize_t change) {
    account->gathered_bytes += (size_t)change;
    gathered_in_all += (size_t)change;
}

void account_note_saved(Account *account, bool has_worked) {
    if (!TAKE_VALUE(account->is_saving, false))
        return;

    account->cannot_save = !has_worked;
    account->is_dirty |= !has_worked;
    if (has_worked) {
        purse_finish_saving(&account->purse);
        MAP_FOREACH(Spender, spender, &account->spenders)
            purse_finish_saving(&spender->purse);
    }
    wake(account);
}

static bool give_back_block(Purse *purse) {
    Cost wanted = TAKE_STRUCT(purse->wanted);

    return !cost_equal(&wanted, &purse->wanted);
}

/* An idle account writes down exactly what it has spent, so that a restart then costs it nothing. */
void account_tick(Account *account) {
    if (!TAKE_VALUE(account->was_active, false)) {
        account->is_dirty |= give_back_block(&account->purse);
        MAP_FOREACH(Spender, spender, &account->spenders)
            account->is_dirty |= give_back_block(&spender->purse);
    }

    if (account->is_dirty)
        save(account);
    transfers_tick(&account->transfers);
}

void account_note_decoy(Account *account) {
    account->is_dirty = true;
    if (account->decoy_uses++ == 0)
        save(account);
}

void account_note_foreign_token(Account *account, const Id *owner) {
    account->foreign_owner = *owner;
    account->is_dirty = true;
    if (account->foreign_tokens++ == 0)
        save(account);
}

static int refuse(const Purse *purse, const char *whose, CostKind kind, const Cost *cost, Error *error) {
    double unit = kind == COST_MONEY ? BILLION : 1;

    return error_set(error, -EDQUOT,
                     "this %s has spent %.9g of its budget of %.9g (%s), and this request may take %.9g more", whose,
                     (double)purse->spent.of[kind] / unit, (double)purse->limit.of[kind] / unit, cost_names[kind],
                     (double)cost->of[kind] / unit);
}

int account_reserve(Account *account, const char *task, const Cost *cost, Actor *waiter, Error *error) {
    Spender *spender = account_find_spender(account, task);
    Affordability by_sandbox, by_task;
    CostKind kind = 0;

    if (!spender)
        return error_set(error, -ENOKEY, "this token's task has ended");

    account->was_active = true;
    by_sandbox = purse_check(&account->purse, cost, &kind);
    if (by_sandbox == UNAFFORDABLE)
        return refuse(&account->purse, "sandbox", kind, cost, error);
    by_task = purse_check(&spender->purse, cost, &kind);
    if (by_task == UNAFFORDABLE)
        return refuse(&spender->purse, "task", kind, cost, error);

    if (MAX(by_sandbox, by_task) == AFFORDABLE) {
        purse_reserve(&account->purse, cost);
        purse_reserve(&spender->purse, cost);
        return 0;
    }
    if (account->cannot_save)
        return error_set(error, -EBUSY, "this node cannot write the sandbox's ledger");

    if (MAX(by_sandbox, by_task) == AFFORDABLE_ONCE_SAVED)
        save(account);
    vector_remove(&account->waiters, waiter);
    vector_push(&account->waiters, waiter);
    return -EAGAIN;
}

void account_settle(Account *account, const char *task, const Cost *reserved, const Cost *spent) {
    Spender *spender = map_get(&account->spenders, task);

    purse_settle(&account->purse, reserved, spent);
    if (spender)
        purse_settle(&spender->purse, reserved, spent);

    account->is_dirty = true;
    if (reserved->of[COST_REQUESTS] > 0)
        wake(account);
}

static uint64_t bytes_left(const Purse *purse) {
    uint64_t limit = purse->limit.of[COST_BYTES];

    return limit - MIN(limit, purse->spent.of[COST_BYTES] + purse->reserved.of[COST_BYTES]);
}

uint64_t account_bytes_left(const Account *account, const char *task) {
    const Spender *spender = account_find_spender(account, task);

    return spender ? MIN(bytes_left(&account->purse), bytes_left(&spender->purse)) : 0;
}
