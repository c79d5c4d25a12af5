#include "node-agent/gateway/broker/account.h"

#include "lib/base/text.h"
#include "proto/message.h"

static size_t gathered_in_all;

static void wake(Account *account) {
    VECTOR_FOREACH(Handler, waiter, &account->waiters)
        poller_ask_turn(waiter, 0);
    vector_done(&account->waiters);
}

void account_update(Account *account, const ToBroker *message) {
    const AccountFile *file = message->account;
    Map old = TAKE_STRUCT(account->task_budgets);

    message_free(account->allowance);
    account->allowance = message_clone(file->allowance);
    account->budget.limit = cost_from_message(file->allowance ? file->allowance->budget : NULL);
    memcpy(&account->token_key, message->token_key.data, sizeof(TokenKey));

    ARRAY_FOREACH(item, file->tasks, file->n_tasks) {
        const TaskEntry *task = *item;
        TaskBudget *task_budget;

        if (task->has_ended)
            continue;

        task_budget = streq(account->boot.hex, file->boot) ? map_remove(&old, task->id) : NULL;
        if (!task_budget)
            task_budget = new0(TaskBudget);

        STRING_COPY(task_budget->task.hex, task->id);
        task_budget->deadline_usec = task->deadline_usec > 0 ? task->deadline_usec : UINT64_MAX;
        task_budget->budget.limit = cost_from_message(file->allowance ? file->allowance->task_budget : NULL);
        map_put(&account->task_budgets, task_budget->task.hex, task_budget);
    }

    map_free_values(&old);
    STRING_COPY(account->boot.hex, file->boot);
    wake(account);
}

static void resume(Budget *budget, const Spend *ceiling) {
    Cost limit = budget->limit, cost = cost_from_message(ceiling);

    *budget = budget_resume(&cost);
    budget->limit = limit;
}

Account *account_new(const ToBroker *message) {
    const Ledger *ledger = message->ledger;
    Account *account = new0(Account);
    Cost spent;

    STRING_COPY(account->id.hex, message->sandbox);
    account_update(account, message);
    if (!ledger)
        return account;

    resume(&account->budget, ledger->ceiling);
    ARRAY_FOREACH(task, ledger->tasks, ledger->n_tasks) {
        TaskBudget *task_budget = map_get(&account->task_budgets, (*task)->task);

        if (task_budget && streq(ledger->boot, account->boot.hex))
            resume(&task_budget->budget, (*task)->ceiling);
    }

    account->foreign_tokens = ledger->foreign_tokens;
    account->decoy_uses = ledger->decoy_uses;
    STRING_COPY(account->foreign_owner.hex, ledger->foreign_owner);

    /* After a crash, what was only set aside counts as spent. */
    spent = cost_from_message(ledger->spent);
    account->is_dirty = !cost_equal(&spent, &account->budget.spent);
    account->has_estimates =
        (ledger->spent && ledger->spent->is_estimate) || spent.of[COST_MONEY] != account->budget.spent.of[COST_MONEY];
    return account;
}

void account_free(Account *account) {
    map_free_values(&account->task_budgets);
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

TaskBudget *account_find_task_budget(const Account *account, const char *task) {
    TaskBudget *task_budget = map_get(&account->task_budgets, task);

    return task_budget && poller_now() < task_budget->deadline_usec ? task_budget : NULL;
}

bool account_limits_money(const Account *account) {
    return account->budget.limit.of[COST_MONEY] != COST_MAX ||
           cost_from_message(account->allowance->task_budget).of[COST_MONEY] != COST_MAX;
}

static void save(Account *account) {
    TaskSpend tasks[TOKEN_HOLDERS_MAX], *list[TOKEN_HOLDERS_MAX];
    Spend ceilings[TOKEN_HOLDERS_MAX], spent = cost_to_message(&account->budget.spent), ceiling;
    FromBroker message = FROM_BROKER__INIT;
    Ledger ledger = LEDGER__INIT;
    Cost cost;

    account->is_dirty = true;
    if (account->is_saving)
        return;

    MAP_FOREACH(TaskBudget, task_budget, &account->task_budgets) {
        size_t i = ledger.n_tasks++;

        assert(i < TOKEN_HOLDERS_MAX);
        cost = budget_start_saving(&task_budget->budget);
        ceilings[i] = cost_to_message(&cost);
        task_spend__init(list[i] = &tasks[i]);
        tasks[i].task = task_budget->task.hex;
        tasks[i].ceiling = &ceilings[i];
    }

    cost = budget_start_saving(&account->budget);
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
        budget_finish_saving(&account->budget);
        MAP_FOREACH(TaskBudget, task_budget, &account->task_budgets)
            budget_finish_saving(&task_budget->budget);
    }
    wake(account);
}

static bool lower_ceiling(Budget *budget) {
    Cost wanted = TAKE_STRUCT(budget->wanted);

    return !cost_equal(&wanted, &budget->wanted);
}

/* An idle account lowers its saved ceiling to what it has spent, so that a restart does not charge it for the rest. */
void account_tick(Account *account) {
    if (!TAKE_VALUE(account->was_active, false)) {
        account->is_dirty |= lower_ceiling(&account->budget);
        MAP_FOREACH(TaskBudget, task_budget, &account->task_budgets)
            account->is_dirty |= lower_ceiling(&task_budget->budget);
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

static int refuse(const Budget *budget, const char *whose, CostKind kind, const Cost *cost, Error *error) {
    double unit = kind == COST_MONEY ? BILLION : 1;

    return error_set(error, -EDQUOT,
                     "this %s has spent %.9g of its budget of %.9g (%s), and this request may take %.9g more", whose,
                     (double)budget->spent.of[kind] / unit, (double)budget->limit.of[kind] / unit, cost_names[kind],
                     (double)cost->of[kind] / unit);
}

int account_reserve(Account *account, const char *task, const Cost *cost, Handler *waiter, Error *error) {
    TaskBudget *task_budget = account_find_task_budget(account, task);
    Affordability by_sandbox, by_task;
    CostKind kind = 0;

    if (!task_budget)
        return error_set(error, -ENOKEY, "this token's task has ended");

    account->was_active = true;
    by_sandbox = budget_check(&account->budget, cost, &kind);
    if (by_sandbox == UNAFFORDABLE)
        return refuse(&account->budget, "sandbox", kind, cost, error);
    by_task = budget_check(&task_budget->budget, cost, &kind);
    if (by_task == UNAFFORDABLE)
        return refuse(&task_budget->budget, "task", kind, cost, error);

    if (MAX(by_sandbox, by_task) == AFFORDABLE) {
        budget_reserve(&account->budget, cost);
        budget_reserve(&task_budget->budget, cost);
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
    TaskBudget *task_budget = map_get(&account->task_budgets, task);

    budget_settle(&account->budget, reserved, spent);
    if (task_budget)
        budget_settle(&task_budget->budget, reserved, spent);

    account->is_dirty = true;
    if (reserved->of[COST_REQUESTS] > 0)
        wake(account);
}

static uint64_t bytes_left(const Budget *budget) {
    uint64_t limit = budget->limit.of[COST_BYTES];

    return limit - MIN(limit, budget->spent.of[COST_BYTES] + budget->reserved.of[COST_BYTES]);
}

uint64_t account_bytes_left(const Account *account, const char *task) {
    const TaskBudget *task_budget = account_find_task_budget(account, task);

    return task_budget ? MIN(bytes_left(&account->budget), bytes_left(&task_budget->budget)) : 0;
}
